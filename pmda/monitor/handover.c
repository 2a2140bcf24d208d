/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/handover.h"

#include "common/clock.h"
#include "monitor/enable.h"
#include "monitor/reading.h"

/* Two reads in a row take microseconds. Any longer, and the agent was held up between them. */
#define QUICK_NS MILLISECOND

enum {
    REPEATS_MAX = 3
};

/* A cgroup's event is enabled only while the cgroup runs, so the clock says nothing of its gap. */
static bool counts_all_the_time(const struct group *group)
{
    return group_has_baseline(group) && !group->error && !group->is_frozen &&
           !target_rules(group->target)->intermittent;
}

static void note_last_read(struct group *old)
{
    for (size_t i = 0; i < old->size; i++)
        if (old->members[i].counter)
            old->members[i].counter->details->last_read_at = old->advanced_at;
}

void handover_stop(struct group *old)
{
    bool was_counting = counts_all_the_time(old);

    group_stop(old);
    if (was_counting && !old->error)
        note_last_read(old);
}

/* A group that uses counters is stopped with all its members, or the kernel would rotate both. */
static void finish_old_groups(struct monitor *monitor)
{
    list_each (old, &monitor->batch) {
        if ((*old)->counters) {
            handover_stop(*old);
            group_release_all(*old);
        } else {
            group_flush(*old);
        }
        monitor->needs_update = true;
    }
}

/* Whether it counts beside the groups that it replaces, and is cheap to read. */
static bool overlaps(const struct group *group)
{
    return !group->counters && !pmu_has(group->pmu, PMU_HYPERVISOR);
}

/* A baseline that comes later than the stall limit has itself marked the time as missed. */
static bool has_prompt_baseline(const struct group *group)
{
    return counts_all_the_time(group) &&
           group->credited.enabled_ns <= group->rotation.stall_limit_ns;
}

/* While both groups count, the two reads can be taken again until nothing comes between them. */
static void repeat_until_quick(struct monitor *monitor, struct group *group, uint64_t began)
{
    for (int i = 0; i < REPEATS_MAX && clock_now() - began > QUICK_NS && !group->error; i++) {
        began = clock_now();
        list_each (old, &monitor->batch)
            group_flush(*old);
        group_discard_counts(group);
    }
}

/*
 * The gap is time off the counters, and is estimated as a turn of multiplexing is. A quick one
 * between overlapping groups is not worth turning an exact count, such as of faults, into that.
 */
static void count_gap(const struct group *group, struct counter *counter, uint64_t last_read_at)
{
    struct interval gap = {.enabled_ns = group->advanced_at - last_read_at};

    if (overlaps(group) && gap.enabled_ns <= QUICK_NS)
        return;
    if (counter->state == TOTAL_CURRENT)
        counter_add(counter, 0, gap, &group->rotation);
}

/* 0 if the counter is new, or was not counting. */
static uint64_t last_read_of(const struct counter *counter)
{
    if (!counter->group)
        return counter->details->last_read_at;
    return counts_all_the_time(counter->group) ? counter->group->advanced_at : 0;
}

void handover_start(struct monitor *monitor, struct group *group)
{
    uint64_t began = clock_now();
    bool is_prompt;

    for (size_t i = 0; i < group->size; i++)
        monitor_want(monitor, group->members[i].counter->group);
    finish_old_groups(monitor);
    if (monitor_wants_running(monitor, group))
        group_start(group);
    group->is_frozen = monitor_wants_frozen(monitor, group);
    is_prompt = has_prompt_baseline(group);
    if (is_prompt && overlaps(group) && monitor->batch.count)
        repeat_until_quick(monitor, group, began);
    monitor_end_batch(monitor);

    for (size_t i = 0; i < group->size; i++) {
        struct counter *counter = group->members[i].counter;
        uint64_t last_read_at = last_read_of(counter);

        if (is_prompt && last_read_at)
            count_gap(group, counter, last_read_at);
        if (counter->group)
            group_release(counter->group, counter);
        counter->group = group;
        counter->details->error = 0;
        counter->details->last_read_at = 0;
    }
}
