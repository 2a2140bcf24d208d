/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Views of the plan and of single events, for `check` and `compare`. */
#pragma once

#include "collector/collector.h"

/* The planned groups that differ only in their CPU or their cgroup. */
struct layout_summary {
    const char *pmu;
    enum target_kind target;
    text_list cgroups; /* that have such groups, by their names */
    cpu_map cpus;
    text_list names;                /* of the members that the kernel has not refused */
    unsigned uses[COUNTER_CLASSES]; /* by those members */
    double duty_cycle;              /* that is expected of each, at least */
};

typedef LIST(struct layout_summary *) layout_summary_list;

layout_summary_list inspect_layouts(const struct collector *collector, struct pool *pool);
/* The milliseconds between turns, if groups take turns on the cores; otherwise 0. */
unsigned inspect_rotation(const struct collector *collector, const layout_summary_list *layouts);
/* The names of the members that BPF attributes to cgroups. */
text_list inspect_attributed(const struct collector *collector, struct pool *pool);

/* An event's system-wide count, summed over the CPUs on which it is open. */
struct event_sample {
    cpu_map cpus;
    const void *identity; /* equal for events that share their counters */
    double total;
    bool valid, multiplexed;
};

/* Reads the event's groups. */
struct event_sample inspect_event(struct collector *collector, struct pool *pool,
                                  const struct event *event);
