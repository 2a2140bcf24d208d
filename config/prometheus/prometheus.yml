# SPDX-License-Identifier: GPL-2.0-or-later
# Scrapes the perfevent agent through each host's pmproxy: see perfevent-deploy(7).
# Use this file as it is, or copy its two entries into your own.

rule_files:
  - perfevent-rules.yml

scrape_configs:
  # The alerts know the job by this name.
  - job_name: perfevent
    scrape_interval: 30s
    params:
      # pmproxy 6.0 fails the whole scrape if the last name is unknown, so that one always exists.
      # Do not add times=true: it then gives times that are up to 1,000 s in the future.
      names:
        - "perfevent.hwcounters,perfevent.derived,perfevent.bundle,perfevent.ratio,\
          perfevent.metric,perfevent.by,perfevent.cgroup,perfevent.status"
    static_configs:
      - targets: ["localhost:44322"]
    metric_relabel_configs:
      # A series for each CPU adds up quickly, so most bundles are kept only as totals.
      - action: keep
        source_labels: [__name__]
        regex: "perfevent_(\
          (bundle|ratio)_.+_total_.+|\
          bundle_(memory|pcie|upi)_.+|\
          ratio_(ipc|frequency|power)_.+|\
          (hwcounters|derived|cgroup)_.+_value|\
          cgroup_(ratio|metric)_.+|\
          metric_.+|\
          by_.+|\
          status_.+)"
      # Each process would be several more series.
      - action: drop
        source_labels: [__name__]
        regex: perfevent_status_(process|task)_.+
      # perf's metrics stay as totals and by core, socket or chip.
      - action: drop
        source_labels: [__name__, cpu]
        regex: perfevent_metric_.+;.+
      # perfevent-rules.yml finds each cgroup's name through the id that these two share.
      - source_labels: [__name__, instid]
        regex: perfevent_status_cgroup_(?:coverage|named);(.+)
        target_label: cgroup_id
      - source_labels: [__name__, instname]
        regex: perfevent_status_cgroup_named;[0-9]+ (.+)
        target_label: name
      # A cgroup's labels come from its path. It inherits those of the cgroups above it.
      - source_labels: [__name__, instname]
        regex: perfevent_(?:status_)?cgroup_\w+;(/.*)
        target_label: cgroup
      - source_labels: [cgroup]
        regex: .*/([^/]+\.(?:service|scope|slice|socket|mount|swap))(?:/.*)?
        target_label: unit
      - source_labels: [cgroup]
        regex: .*/(?:job_([0-9]+)|(s[0-9A-Z]{13}))(?:/.*)?
        replacement: $1$2
        target_label: job_id
      - source_labels: [cgroup]
        regex: .*[/-]pod([0-9a-f_-]{36}|[0-9a-f]{32})(?:[^0-9a-f_-].*)?
        target_label: pod_uid
      # The kubelet's systemd driver writes a UID with underscores.
      - source_labels: [pod_uid]
        regex: (.+)_(.+)_(.+)_(.+)_(.+)
        replacement: $1-$2-$3-$4-$5
        target_label: pod_uid
      # The cgroup of a container's monitor has its id too, but none of its work.
      - source_labels: [cgroup]
        regex: (.*)/[^/]*conmon[^/]*(.*)|(.+)
        replacement: $1$2$3
        target_label: __tmp_path
      - source_labels: [__tmp_path]
        regex: .*[^0-9a-f]([0-9a-f]{64})(?:[^0-9a-f].*)?
        target_label: container_id
      # These say nothing that instname and hostname do not.
      - action: labeldrop
        regex: __tmp_path|agent|device_type|domainname|groupid|indom_name|instid|machineid|userid
