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
      # perf's metrics stay as totals and by core, socket or chip.
      - action: drop
        source_labels: [__name__, cpu]
        regex: perfevent_metric_.+;.+
      # These say nothing that instname and hostname do not.
      - action: labeldrop
        regex: agent|device_type|domainname|groupid|indom_name|instid|machineid|userid
