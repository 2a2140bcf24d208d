/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the collector tells later stages about itself. */
#include "collector/private.h"

unsigned collector_revision(const struct collector *collector)
{
    return collector->revision;
}

const struct machine *collector_machine(const struct collector *collector)
{
    return &collector->machine;
}

const struct event_set *collector_events(const struct collector *collector)
{
    return collector->events;
}

struct series_set *collector_series(const struct collector *collector)
{
    return collector->series;
}

const struct rows *collector_rows(const struct collector *collector, enum target_kind kind)
{
    return monitor_rows((struct monitor *)&collector->monitor, kind);
}

const struct idset *collector_allowed_cpus(const struct collector *collector)
{
    if (collector->events->cpus.count == idset_size(&collector->machine.topology.online))
        return NULL;
    return &collector->config->cpus;
}

bool collector_has_events_for(const struct collector *collector, enum target_kind kind)
{
    list_each (event, &collector->events->events)
        if ((*event)->target == kind)
            return true;
    return false;
}

bool collector_may_count(const struct collector *collector)
{
    return !collector->events->cpus.count || probe_has_privilege(collector->events->cpus.at[0]);
}

const char *collector_lacks(const struct collector *collector)
{
    return collector->lacks;
}

static enum collector_mode mode_of(const struct collector *collector)
{
    if (collector->dry_run)
        return COLLECTOR_DRY_RUN;
    return collector->monitor.paused ? COLLECTOR_PAUSED : COLLECTOR_COUNTING;
}

struct collector_status collector_status(const struct collector *collector)
{
    const struct monitor *monitor = &collector->monitor;
    const struct plan *plan = collector->plan;
    const struct cgroup_rows *cgroups = &monitor->cgroups;

    return (struct collector_status){
        .config_path = collector->config->path,
        .mode = mode_of(collector),
        .switching = monitor->needs_update,
        .cgroup_scan_pending = collector->cgroups_changed,
        .reload_failed = collector->unreadable != NULL,
        .groups_planned = plan->groups.count,
        .descriptors_planned = plan->descriptors,
        .descriptors_open = monitor->descriptors,
        .descriptors_needed = collector_descriptors_needed(collector),
        .descriptor_limit = collector->descriptor_limit,
        .cgroup_sections = collector->config->cgroups.count,
        .cgroups_counted = cgroups->rows.served - cgroups->finished_count,
        .cgroups_finished = cgroups->finished_count,
        .cgroups_omitted = cgroups->waiting_count + plan->cgroups_omitted,
        .processes_served = collector_rows(collector, TARGET_PROCESS)->served,
        .process_overflows = monitor->attribution.task_overflows + monitor->tasks[0].dropped,
        .cgroups_dropped = cgroups->dropped,
        .attribution_ns = monitor->attribution.spent_ns,
        .cgroup_overflows = monitor->attribution.overflows,
        .skipped_switches = monitor->attribution.skipped_switches,
        .reads = monitor->statistics.reads,
        .read_errors = monitor->statistics.errors,
        .read_time_ns = monitor->statistics.time_ns,
        .reloads = collector->reloads,
        .regroups = collector->regroups,
        .snapshot_bytes = collector->snapshots.bytes,
    };
}

/* Some clients discard a whole job's data after one 0, so only a real stop may give 0. */
size_t collector_active(const struct collector *collector)
{
    const struct monitor *monitor = &collector->monitor;
    const struct series_set *set = collector->series;
    size_t active = 0;

    if (monitor->paused)
        return 0;
    /* A starved group that can be split will soon count again. */
    list_each (group, &monitor->groups)
        if ((*group)->state != GROUP_STARVED || (*group)->splittable)
            active += (*group)->users;
    if (active)
        active += set->shared_values;
    active += set->constant_values;
    /* A group has been closed, and its successor is about to be opened. */
    if (!active && (collector_has_changes(collector) || monitor_is_busy(monitor)))
        return collector->plan->descriptors;
    return active;
}
