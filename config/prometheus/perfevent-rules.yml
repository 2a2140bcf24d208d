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

      - alert: PerfeventEventsShed
        expr: perfevent_status_events_shed > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Events on {{ $labels.instance }} are shed for their cost ({{ $value }})."
          description: Count fewer events by cgroup and process, or raise [agent] max_overhead.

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

  - name: perfevent-cgroups
    rules:
      # rate() misses what a cgroup did before its first scrape, which for a short job is everything.
      # These cgroups have counted from 0 since the scrape before the last five minutes. One that
      # was there then has only been made again, and its totals go on.
      - record: cgroup:perfevent_new:5m
        expr: |
          min_over_time(perfevent_status_cgroup_start_time[5m])
              > on (job, instance) group_left () timestamp(perfevent_status_paused offset 5m)
            unless on (job, instance, instname)
              {__name__=~"perfevent_(status_)?cgroup_.+"} offset 5m

      # 1 for each cgroup whose name is known, with that as a label.
      - record: cgroup:perfevent_name:info
        expr: |
          group by (job, instance, instname, name) (
            perfevent_status_cgroup_coverage
              * on (job, instance, cgroup_id) group_left (name) perfevent_status_cgroup_named)

      # 1 for each pod whose name is known, with its NAMESPACE/POD as a label.
      - record: uid:perfevent_name:info
        expr: |
          group by (job, instance, uid, name) (label_replace(label_replace(
            last_over_time(perfevent_status_cgroup_coverage{pod_uid!=""}[5m])
              * on (job, instance, cgroup_id) group_left (name)
              last_over_time(perfevent_status_cgroup_named{name=~".+/.+"}[5m]),
            "name", "$1", "name", "([^/]+/[^/]+).*"), "uid", "$1", "pod_uid", "(.+)"))

      - record: cgroup:perfevent_llc_misses:rate5m
        expr: |
          last_over_time(perfevent_cgroup_cache_llc_misses_value[5m]) / 300
            and on (job, instance, instname) cgroup:perfevent_new:5m
            unless resets(perfevent_cgroup_cache_llc_misses_value[5m]) > 0
          or rate(perfevent_cgroup_cache_llc_misses_value[5m])

      - record: cgroup:perfevent_cycles:rate5m
        expr: |
          last_over_time(perfevent_cgroup_ipc_cycles_value[5m]) / 300
            and on (job, instance, instname) cgroup:perfevent_new:5m
            unless resets(perfevent_cgroup_ipc_cycles_value[5m]) > 0
          or rate(perfevent_cgroup_ipc_cycles_value[5m])

      # Each pod's rates, with the label uid as kube-state-metrics has it. A cgroup's count includes
      # those below it, so a pod has the larger of its own count and the sum of its containers'.
      - record: uid:perfevent_llc_misses:rate5m
        expr: |
          max by (job, instance, uid) (label_replace(
            sum by (job, instance, pod_uid, level) (label_replace(
              max by (job, instance, pod_uid, container_id) (
                cgroup:perfevent_llc_misses:rate5m{pod_uid!=""}),
              "level", "container", "container_id", ".+")),
            "uid", "$1", "pod_uid", "(.+)"))

      - record: uid:perfevent_cycles:rate5m
        expr: |
          max by (job, instance, uid) (label_replace(
            sum by (job, instance, pod_uid, level) (label_replace(
              max by (job, instance, pod_uid, container_id) (
                cgroup:perfevent_cycles:rate5m{pod_uid!=""}),
              "level", "container", "container_id", ".+")),
            "uid", "$1", "pod_uid", "(.+)"))
