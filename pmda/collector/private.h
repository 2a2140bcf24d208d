/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The collector's insides, for this stage and its tests. */
#pragma once

#include "collector/carryover.h"
#include "collector/collector.h"
#include "collector/dead_events.h"
#include "collector/mux_interval.h"
#include "collector/saved_totals.h"
#include "collector/snapshot.h"
#include "monitor/probe.h"
#include "monitor/starvation.h"

/* For pmcd, the log, the watches, files being read, and trial groups. */
enum {
    DESCRIPTORS_RESERVED = 32
};

/* The groups to read for a series. Series with the same groups share one. */
struct read_list {
    uint64_t batch; /* the last batch of reads that asked for it */
    group_list groups;
};

struct collector {
    struct collector_options options;
    bool dry_run;

    struct machine machine;
    struct mux_intervals mux_intervals;
    struct config *config;
    struct config *unreadable; /* the last reload's, if that failed */
    struct event_set *events;
    struct plan *plan;
    struct probe probe;
    struct starvation starvation;
    struct monitor monitor;
    struct evidence_store evidence;
    struct series_set *series;
    const char *lacks; /* in the series' pool */
    struct carryover carryover;
    struct row_carryover row_carryover;
    struct saved_totals saved_totals;
    uint64_t saved_at;
    unsigned rows_read; /* the monitor's wanted_rows, at the last read */
    enum demand demand;
    bool demand_changed;
    struct snapshots snapshots;

    unsigned revision;
    unsigned monitor_revision; /* the monitor's, when the series were built */
    size_t descriptor_limit, descriptors_reserved;
    uint64_t report_id, next_report_at; /* see cgroups_report_id() */
    uint64_t row_updates;               /* those that come without a read */
    uint64_t reloads, regroups;

    bool machine_changed, cpus_changed, cgroups_changed, access_changed, limits_changed;
    uint64_t next_plan_at; /* planning waits until then, so that churn cannot keep the agent busy */
    uint64_t repair_at, repair_delay;
};

static inline bool collector_has_changes(const struct collector *collector)
{
    return collector->machine_changed || collector->cgroups_changed || collector->limits_changed ||
           collector->demand_changed || collector->monitor.needs_plan;
}

static inline size_t collector_descriptors_needed(const struct collector *collector)
{
    return collector->plan->descriptors_wanted + collector->descriptors_reserved;
}
