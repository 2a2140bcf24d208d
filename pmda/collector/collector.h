/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Runs the stages in order: config, events, plan, monitor, series. Start-up, reload, hotplug,
 * regrouping and the dry run all take this one path. It knows nothing of PCP, and never waits.
 */
#pragma once

#include "collector/carryover.h"
#include "monitor/probe.h"
#include "monitor/starvation.h"

struct collector_options {
    const char *config_path;
    text_list bundle_directories;
    bool old_names;
    bool dry_run; /* opens nothing, and assumes that the kernel would accept everything */
    cgroups_watcher *watch_cgroups; /* may be NULL; a NULL directory ends a scan */
    void *watch_state;
};

struct collector {
    struct collector_options options;
    struct machine machine;
    struct config *config;
    struct config *unreadable; /* the last reload's, if that failed */
    struct event_set *events;
    struct cgroups cgroups;
    struct plan *plan;
    struct probe probe;
    struct starvation starvation;
    struct monitor monitor;
    struct series_set *series;
    struct carryover carryover;

    /* Whatever points into the stages is out of date once this changes. */
    unsigned revision;
    unsigned monitor_revision;
    size_t descriptor_limit;
    uint64_t reloads, regroups;

    bool machine_changed, cpus_changed, cgroups_changed, limits_changed;
    uint64_t rested_at; /* planning waits until then, so that churn cannot keep the agent busy */
    uint64_t repair_at, repair_delay;
};

/* Reads the config and the machine, and opens nothing. The collector must not be moved. */
void collector_init(struct collector *collector, const struct collector_options *options);
/* Opens the groups, and waits until the deadline at most for each to have been seen running. */
void collector_start(struct collector *collector, bool paused, uint64_t deadline);
void collector_free(struct collector *collector);

/* Returns a negative errno, and goes on as before, if the config file cannot be read. */
int collector_reload(struct collector *collector);
/* `cpu` went offline or came online; NO_CPU if it is not known which. */
void collector_cpu_changed(struct collector *collector, int cpu);
void collector_cgroups_changed(struct collector *collector);
void collector_pause(struct collector *collector, bool paused);
/* Reads the groups that were asked for with monitor_want(). */
void collector_read(struct collector *collector);
/* Starts what is only worth doing while somebody fetches: repairs, and scouts. */
void collector_fetched(struct collector *collector);

/* When there is next something to do: 0 for at once, or NEVER. */
uint64_t collector_due(const struct collector *collector);
/* Does a slice of what is due, and returns collector_due(). */
uint64_t collector_step(struct collector *collector);

/* Stock's perfevent.active. */
size_t collector_active(const struct collector *collector);
size_t collector_descriptors_needed(const struct collector *collector);
/* Adds every stage's problems. */
void collector_report(const struct collector *collector, struct problems *problems);
