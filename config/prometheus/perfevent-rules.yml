# SPDX-License-Identifier: GPL-2.0-or-later
# Alerts and recording rules for the perfevent agent: see perfevent-deploy(7).
#
# No alert judges IPC or memory traffic: a low IPC is normal for some work, and the agent does not
# know how much traffic a machine's memory can carry.

groups:
  - name: perfevent-alerts
    rules:
      - alert: PerfeventScrapeDown
        expr: up{job="perfevent"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped."
          description: Check that pmproxy and pmcd run there, and that the agent is installed.

      # When the agent has died, pmproxy answers with success and no metrics.
      - alert: PerfeventAgentDown
        expr: up{job="perfevent"} == 1 unless on (job, instance) perfevent_status_paused
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The perfevent agent on {{ $labels.instance }} does not answer."
          description: Read perfevent.log among pmcd's logs, and then restart pmcd.

      - alert: PerfeventConfigErrors
        expr: perfevent_status_config_errors > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The config on {{ $labels.instance }} has errors ({{ $value }})."
          description: Run `pcp perfevent status` there for the lines and their cures.

      - alert: PerfeventEventsNotCounting
        expr: perfevent_status_events_starved + perfevent_status_events_failing > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Events on {{ $labels.instance }} are starved or failing ({{ $value }})."
          description: Usually another program holds the counters; see `pcp perfevent status`.

      - alert: PerfeventCgroupsLeftOut
        expr: >
          perfevent_status_cgroups_omitted > 0
          or increase(perfevent_status_cgroups_overflows[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Some cgroups on {{ $labels.instance }} are not counted."
          description: Raise the limit that `pcp perfevent status` names, or match fewer cgroups.

      # A batch job may rightly hold the counters for a day or two. "for: 3d" would list each such
      # job as pending, and would start again after a single failed scrape.
      - alert: PerfeventPausedForDays
        expr: >
          perfevent_status_paused == 1
          and min_over_time(perfevent_status_paused[3d]) == 1
          and last_over_time(perfevent_status_paused[1h] offset 3d) == 1
        labels: {severity: info}
        annotations:
          summary: "perfalloc has held the counters of {{ $labels.instance }} for three days."
          description: If no job needs them, end the perfalloc that holds them.

  # Each pod's rates, with the label uid as kube-state-metrics has it. A cgroup's count includes
  # those below it, so a pod has the larger of its own count and the sum of its containers'.
  - name: perfevent-pods
    rules:
      - record: uid:perfevent_llc_misses:rate5m
        expr: |
          max by (job, instance, uid) (label_replace(
            sum by (job, instance, pod_uid, level) (label_replace(
              max by (job, instance, pod_uid, container_id) (
                rate(perfevent_cgroup_cache_llc_misses_value{pod_uid!=""}[5m])),
              "level", "container", "container_id", ".+")),
            "uid", "$1", "pod_uid", "(.+)"))

      - record: uid:perfevent_cycles:rate5m
        expr: |
          max by (job, instance, uid) (label_replace(
            sum by (job, instance, pod_uid, level) (label_replace(
              max by (job, instance, pod_uid, container_id) (
                rate(perfevent_cgroup_ipc_cycles_value{pod_uid!=""}[5m])),
              "level", "container", "container_id", ".+")),
            "uid", "$1", "pod_uid", "(.+)"))
