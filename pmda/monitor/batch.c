/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the groups that have been asked for, each of them once. */
#include "monitor/monitor.h"

#include <errno.h>
#include <sys/param.h>

#include "common/clock.h"
#include "monitor/reading.h"
#include "monitor/stopped_events.h"

void monitor_want_all(struct monitor *monitor)
{
    list_each (group, &monitor->groups)
        if ((*group)->users)
            monitor_want(monitor, *group);
    monitor->wanted_rows = ALL_ROWS;
}

void monitor_note_state(struct monitor *monitor, const struct group *group)
{
    if (group->nearly_full)
        monitor->needs_plan = true;
    if (group_needs_reopening(group))
        monitor->needs_repair = true;
    else if (group->state == GROUP_WAITING || (group->state == GROUP_STARVED && group->splittable))
        monitor->needs_starvation_check = true;
}

void monitor_end_batch(struct monitor *monitor)
{
    monitor->batch.count = 0;
    monitor->batch_serial++;
}

void monitor_read(struct monitor *monitor, uint64_t deadline)
{
    size_t count, first = monitor->batch_start, reached = 0;
    uint64_t began = clock_now(), now = began;

    if (monitor->wanted_rows && monitor->source->begin_read) {
        monitor->source->begin_read(monitor);
        now = clock_now();
    }
    count = monitor->batch.count;
    for (size_t n = 0; n < count; n++) {
        size_t at = (first + n) % count;
        struct group *group = monitor->batch.at[at];

        /* A large machine's groups outgrow the cache, so the next ones are fetched meanwhile. */
        if (at + 2 < count) {
            group_prefetch(monitor->batch.at[at + 2]);
            group_prefetch_counters(monitor->batch.at[at + 1]);
        }
        if (now >= deadline) {
            if (group_is_enabled(group))
                group_fail(group, ETIME);
            continue;
        }
        if (!monitor->paused || group_has_baseline(group))
            group_read(group, now);
        monitor_note_state(monitor, group);
        now = clock_now();
        reached++;
    }
    if (reached < count)
        monitor->batch_start = (first + reached) % count;
    monitor->statistics.time_ns += now - began;
    stopped_events_find(monitor, now);
    if (monitor->wanted_rows)
        monitor->source->end_read(monitor);
    monitor->wanted_rows = 0;
    monitor_end_batch(monitor);
}

void monitor_read_periodic(struct monitor *monitor, uint64_t deadline)
{
    uint64_t now = clock_now();

    monitor->periodic_read_at = NEVER;
    if (monitor->paused)
        return;
    list_each (each, &monitor->groups) {
        struct group *group = *each;
        uint64_t interval = group->pmu->read_interval_s * SECOND, last = group->advanced_at;

        if (!interval || !group->users)
            continue;
        /* Groups that are nearly due are read too, so that one wake-up serves all. */
        if (now >= last + interval / 2) {
            monitor_want(monitor, group);
            last = now;
        }
        monitor->periodic_read_at = MIN(monitor->periodic_read_at, last + interval);
    }
    monitor_read(monitor, deadline);
}
