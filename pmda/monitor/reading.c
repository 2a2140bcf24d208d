/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/reading.h"

#include <assert.h>
#include <errno.h>

#include "common/clock.h"
#include "monitor/kernel.h"

/* Longer than a tick of the coarsest clock that the kernel may time events with. */
#define FROZEN_NS (50 * MILLISECOND)

/* A count that has stayed down for this long was reset, and is taken as a new baseline. */
#define RESET_NS (60 * SECOND)

enum {
    FASTEST_COUNTS_PER_NS = 64
};

struct reading {
    bool ran; /* since the read before */
    uint64_t words[READ_COUNTS + GROUP_MAX];
};

static struct interval times_of(const struct reading *reading)
{
    return (struct interval){reading->words[READ_ENABLED], reading->words[READ_RUNNING]};
}

static struct interval since_credited(const struct group *group, const struct reading *reading)
{
    return (struct interval){times_of(reading).enabled_ns - group->credited.enabled_ns,
                             times_of(reading).running_ns - group->credited.running_ns};
}

/*
 * hv_gpci reports a failed call as a raw count of 0. In an ordinary read the count then seems to
 * fall, and the next good read makes up for it. If the baseline was that 0, the next good read
 * seems to jump by all that was ever counted.
 */
static bool check_increase(struct group *group, struct group_member *member, uint64_t increase,
                           uint64_t enabled_ns)
{
    if (increase <= INT64_MAX) {
        member->backwards_ns = 0;
        if (!member->baseline_unverified || !group_has_baseline(group) || !increase)
            return true;
        member->baseline_unverified = false;
        if (increase / FASTEST_COUNTS_PER_NS <= enabled_ns)
            return true;
        member->count += increase;
    } else if ((member->backwards_ns += enabled_ns + 1) > RESET_NS) {
        member->count += increase;
        member->baseline_unverified = true;
    }
    member->counter->state = TOTAL_UNTRUSTED;
    group->statistics->errors++;
    return false;
}

/* Moves the member on to a new count. False if it has no counter, or the count is impossible. */
static inline bool take_increase(struct group *group, struct group_member *member, uint64_t count,
                                 uint64_t enabled_ns, uint64_t *increase)
{
    *increase = count - member->count;
    if (!member->counter)
        return false;
    if ((*increase > INT64_MAX || member->baseline_unverified || member->backwards_ns) &&
        !check_increase(group, member, *increase, enabled_ns))
        return false;
    member->count = count;
    return true;
}

/* Returns the interval that was credited. */
static struct interval take_baseline(struct group *group, const struct reading *reading)
{
    struct interval missed = {.enabled_ns = since_credited(group, reading).enabled_ns};
    uint64_t increase;

    /* Any longer, and the read at the start has failed: that time is missed like any other. */
    if (missed.enabled_ns <= group->stall_limit_ns)
        missed.enabled_ns = 0;
    for (size_t i = 0; i < group->size; i++) {
        struct group_member *member = &group->members[i];

        if (!take_increase(group, member, reading->words[READ_COUNTS + i], missed.enabled_ns,
                           &increase))
            continue;
        counter_add(member->counter, 0, missed, group->stall_limit_ns);
        if (missed.enabled_ns && !group->stalled_ns)
            member->counter->state = TOTAL_UNTRUSTED;
    }
    return missed;
}

/*
 * A cgroup's counters still have the missed time of a starved group that has since been split. If
 * the cgroup does not run on this CPU again, no increase will ever cover that time.
 */
static void drop_missed_time(struct group *group)
{
    for (size_t i = 0; i < group->size; i++) {
        struct counter *counter = group->members[i].counter;

        if (counter && counter->missed_ns > group->stall_limit_ns)
            counter->missed_ns = 0;
    }
}

/* Adds to the first `count` counters, and returns the interval. */
static struct interval credit(struct group *group, const struct reading *reading, size_t count)
{
    struct interval interval = since_credited(group, reading);
    uint64_t stall_limit_ns = group->stall_limit_ns, increase;

    if (!interval.enabled_ns && target_rules(group->target)->intermittent &&
        group->stalled_ns <= stall_limit_ns)
        drop_missed_time(group);
    for (size_t i = 0; i < count; i++) {
        struct group_member *member = &group->members[i];

        if (take_increase(group, member, reading->words[READ_COUNTS + i], interval.enabled_ns,
                          &increase))
            counter_add(member->counter, increase, interval, stall_limit_ns);
    }
    return interval;
}

/* Hotplug leaves each member on its own, still holding what it counted until then. */
static void credit_broken_group(struct group *group, struct reading *reading)
{
    size_t count = 1;

    while (count < group->size &&
           kernel_read(group->members[count].fd, &reading->words[READ_COUNTS + count], 1) == 1)
        count++;
    credit(group, reading, count);
}

static bool times_fell(const struct group *group, const struct reading *reading)
{
    return times_of(reading).enabled_ns < group->seen.enabled_ns ||
           times_of(reading).running_ns < group->seen.running_ns;
}

/* A group of one shows that its CPU went offline only in that its times stand still. */
static bool has_frozen(struct group *group, const struct reading *reading, uint64_t now)
{
    if (times_of(reading).enabled_ns > group->seen.enabled_ns || !group_has_baseline(group) ||
        target_rules(group->target)->intermittent)
        group->advanced_at = now;
    return now > group->advanced_at + FROZEN_NS;
}

/* False if the group is now failing or lost. */
static bool take_reading(struct group *group, struct reading *reading, uint64_t now)
{
    size_t expected = READ_COUNTS + group->size;
    long got = kernel_read(group->members[0].fd, reading->words, expected);
    bool whole = got == (long)expected && reading->words[READ_MEMBERS] == group->size;

    group->statistics->reads++;
    if (got < 0) {
        group->statistics->errors++;
        group_fail(group, (int)-got);
        return false;
    }
    if (!whole || times_fell(group, reading) || has_frozen(group, reading, now)) {
        group->statistics->errors++;
        if (!whole && got == READ_COUNTS + 1 && !times_fell(group, reading) &&
            group_has_baseline(group))
            credit_broken_group(group, reading);
        group_lose(group, ENODEV);
        return false;
    }
    reading->ran = times_of(reading).running_ns > group->seen.running_ns;
    if (reading->ran)
        group->stalled_ns = 0;
    else
        group->stalled_ns += times_of(reading).enabled_ns - group->seen.enabled_ns;
    group->seen = times_of(reading);
    group->error = 0;
    return true;
}

static enum group_state state_after(const struct group *group, struct interval interval, bool waits)
{
    if (group->stalled_ns > group->stall_limit_ns)
        return GROUP_STARVED;
    if (waits)
        return GROUP_WAITING;
    if (!interval.enabled_ns && group->state == GROUP_MULTIPLEXED)
        return GROUP_MULTIPLEXED;
    return interval.running_ns < interval.enabled_ns ? GROUP_MULTIPLEXED : GROUP_COUNTING;
}

static bool may_be_starving(const struct group *group, struct interval interval, bool ran)
{
    /* It missed more time than rotation explains, so it may have stalled late in the interval. */
    if (group->splittable &&
        interval.enabled_ns > group->stall_limit_ns + interval.running_ns * group->rotation_length)
        return true;
    if (group->state == GROUP_STARTING)
        return !ran && group->counters && !target_rules(group->target)->intermittent;
    return !ran && group->state == GROUP_WAITING;
}

void group_read(struct group *group, uint64_t now)
{
    struct reading reading;
    struct interval interval;

    if (!group_is_enabled(group) || !take_reading(group, &reading, now))
        return;
    interval = group_has_baseline(group) ? credit(group, &reading, group->size)
                                         : take_baseline(group, &reading);
    group->credited = times_of(&reading);
    group_set_state(group,
                    state_after(group, interval, may_be_starving(group, interval, reading.ran)));
}

void group_flush(struct group *group)
{
    if (group_has_baseline(group))
        group_read(group, clock_now());
}

void group_check_running(struct group *group, uint64_t now)
{
    uint64_t stalled_before = group->stalled_ns;
    struct reading reading;

    assert(group->state == GROUP_WAITING);
    if (take_reading(group, &reading, now))
        group_set_state(group, state_after(group, since_credited(group, &reading),
                                           group->stalled_ns > stalled_before));
}
