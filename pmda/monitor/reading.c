/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/reading.h"

#include <assert.h>
#include <errno.h>
#include <sys/param.h>

#include "common/clock.h"
#include "monitor/kernel.h"

/* A count that has stayed down for this long was reset, and is taken as a new baseline. */
#define RESET_NS (60 * SECOND)

/* Half of what a saturating counter holds is left for the time until the next read. */
#define NEARLY_FULL (UINT64_C(1) << 46)

enum {
    FASTEST_COUNTS_PER_NS = 64
};

struct reading {
    bool ran;     /* since the read before */
    bool is_idle; /* its cgroup has not been on the CPU for some time */
    uint64_t words[READ_COUNTS + GROUP_MAX + STOPWATCH_EVENTS];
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
 * hv_gpci reports a failed call as a raw count of 0. The count then seems to fall, and the next
 * good read makes up for it. A count that stays down was reset, and the time until then is missed.
 */
static bool check_increase(struct group *group, struct group_member *member, uint64_t increase,
                           uint64_t enabled_ns)
{
    /* While calls go on failing, the count stands still at what was taken for a reset. */
    bool still_failing =
        !increase && member->backwards_ns > RESET_NS && pmu_has(group->pmu, PMU_ZERO_ON_FAILURE);

    if (increase <= INT64_MAX && !still_failing) {
        if (member->backwards_ns > RESET_NS)
            counter_miss(member->counter, member->backwards_ns);
        member->backwards_ns = 0;
        return true;
    }
    /* The 1 marks the member as down even if no time has passed. */
    member->backwards_ns += enabled_ns + 1;
    if (member->backwards_ns > RESET_NS)
        member->count += increase;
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
    if ((*increase > INT64_MAX || member->backwards_ns) &&
        !check_increase(group, member, *increase, enabled_ns))
        return false;
    member->count = count;
    counter_note_increase(member->counter, *increase);
    return true;
}

/*
 * After a migration the counts are another machine's, and after a baseline from a failed call they
 * hold all that was ever counted. A few counters of a whole machine are truly that fast, but they
 * were so in the interval before too.
 */
static bool hypervisor_leapt(struct group *group, const struct reading *reading,
                             uint64_t enabled_ns)
{
    bool leapt = false;

    for (size_t i = 0; i < group->size; i++) {
        struct group_member *member = &group->members[i];
        uint64_t increase = reading->words[READ_COUNTS + i] - member->count;
        bool zero_on_failure = pmu_has(group->pmu, PMU_ZERO_ON_FAILURE);
        /* The firmware updates some counters in bursts, so no interval counts as under a second. */
        float rate = (float)increase / (float)MAX(enabled_ns + member->backwards_ns, SECOND);

        if (!member->counter)
            continue;
        if (increase > INT64_MAX) {
            leapt |= !zero_on_failure;
            continue;
        }
        /* What was taken for a reset may have been a long run of failed calls. */
        leapt |= zero_on_failure && increase && member->backwards_ns > RESET_NS;
        leapt |= rate > FASTEST_COUNTS_PER_NS && rate > 4 * member->last_rate;
        if (enabled_ns >= SECOND || rate > member->last_rate)
            member->last_rate = rate;
    }
    return leapt;
}

/* Returns whether the partition has migrated since the last call, so that any count may leap. */
static bool update_system_id(struct group *group)
{
    uint64_t last = group->system_id;

    if (!group->pmu->system_id_path)
        return false;
    group->system_id = sysfs_hash(group->pmu->system_id_path) ?: last;
    return last && group->system_id != last;
}

/* Whether the counts, though they were read, say nothing of the interval. */
static bool is_unusable(struct group *group, const struct reading *reading, uint64_t enabled_ns)
{
    uint64_t read_interval_ns = group->pmu->read_interval_s * SECOND;

    /* The agent was held up for so long that the driver may have missed a wrap. */
    if (read_interval_ns)
        return enabled_ns > 2 * read_interval_ns;
    if (!pmu_has(group->pmu, PMU_HYPERVISOR))
        return false;
    return update_system_id(group) || hypervisor_leapt(group, reading, enabled_ns);
}

/* All members start afresh, since a leap too small to show in one is just as wrong. */
static void skip_interval(struct group *group, const struct reading *reading, size_t count,
                          uint64_t enabled_ns)
{
    for (size_t i = 0; i < count; i++) {
        struct group_member *member = &group->members[i];

        if (member->counter)
            counter_miss(member->counter, enabled_ns + member->backwards_ns);
        member->count = reading->words[READ_COUNTS + i];
        member->backwards_ns = 0;
    }
    group->statistics->errors++;
}

/* Reading APERF or MPERF makes its CPU work, but an idle RAPL domain can truly stand still. */
static bool is_unmoved(const struct pmu *pmu, const struct group_member *member)
{
    if (!member->counter->total && !member->counter->wraps)
        return true;
    return !pmu->has_cpumask && member->still_ns >= STOPPED_NS;
}

/* What the PMU's quirks call for after the counters have been updated. */
static void check_members(struct group *group)
{
    const struct pmu *pmu = group->pmu;

    if (!pmu->unprobed && !pmu_has(pmu, PMU_SATURATES))
        return;
    for (size_t i = 0; i < group->size; i++) {
        struct counter *counter = group->members[i].counter;
        const struct encoding *encoding;

        if (!counter)
            continue;
        group->nearly_full |= pmu_has(pmu, PMU_SATURATES) && group->members[i].count >= NEARLY_FULL;
        if (!is_unmoved(pmu, &group->members[i]) || counter->state != TOTAL_CURRENT ||
            target_rules(group->target)->intermittent)
            continue;
        encoding = &counter->details->key.member.encoding;
        if (encoding->type == pmu->type && encoding->config[0] < 64 &&
            pmu->unprobed >> encoding->config[0] & 1)
            counter->state = TOTAL_UNMOVED;
    }
}

/* Returns the interval that was credited. */
static struct interval take_baseline(struct group *group, const struct reading *reading)
{
    struct interval missed = {.enabled_ns = since_credited(group, reading).enabled_ns};
    uint64_t increase;

    update_system_id(group);
    /* Any longer, and the read at the start has failed: that time is missed like any other. */
    if (missed.enabled_ns <= group->rotation.stall_limit_ns)
        missed.enabled_ns = 0;
    for (size_t i = 0; i < group->size; i++) {
        struct group_member *member = &group->members[i];

        if (!take_increase(group, member, reading->words[READ_COUNTS + i], missed.enabled_ns,
                           &increase))
            continue;
        counter_add(member->counter, 0, missed, &group->rotation);
        if (missed.enabled_ns && !group->stalled_ns)
            member->counter->state = TOTAL_UNTRUSTED;
    }
    return missed;
}

/*
 * If a cgroup that starved does not run on this CPU again, no increase will ever cover the time
 * that it missed, and the cgroup would have no value for good.
 */
static void settle_idle_group(struct group *group)
{
    group->stalled_ns = 0;
    for (size_t i = 0; i < group->size; i++)
        if (group->members[i].counter)
            counter_settle(group->members[i].counter);
}

/* Adds to the first `count` counters, and returns the interval. */
static struct interval credit(struct group *group, const struct reading *reading, size_t count)
{
    struct interval interval = since_credited(group, reading);
    uint64_t increase;

    if (is_unusable(group, reading, interval.enabled_ns)) {
        skip_interval(group, reading, count, interval.enabled_ns);
        return interval;
    }
    if (reading->is_idle)
        settle_idle_group(group);
    for (size_t i = 0; i < count; i++) {
        struct group_member *member = &group->members[i];

        if (!take_increase(group, member, reading->words[READ_COUNTS + i], interval.enabled_ns,
                           &increase))
            continue;
        member->still_ns = increase ? 0 : member->still_ns + interval.running_ns;
        counter_add(member->counter, increase, interval, &group->rotation);
    }
    return interval;
}

/*
 * Hotplug leaves each event on its own, still holding what it counted until then. Returns how many
 * events have their counts in the reading.
 */
static size_t read_broken_group(const struct group *group, struct reading *reading)
{
    size_t count = 1;

    while (count < group_events(group) &&
           kernel_read(group_event_fd(group, count), &reading->words[READ_COUNTS + count], 1) == 1)
        count++;
    for (size_t i = count; i < group->size; i++)
        reading->words[READ_COUNTS + i] = group->members[i].count;
    return count;
}

static void correct_running_time(struct group *group, struct reading *reading)
{
    reading->words[READ_RUNNING] = stopwatch_running_ns(group->stopwatch, times_of(reading),
                                                        &reading->words[READ_COUNTS + group->size]);
}

static bool times_fell(const struct group *group, const struct reading *reading)
{
    return times_of(reading).enabled_ns < group->seen.enabled_ns ||
           times_of(reading).running_ns < group->seen.running_ns;
}

static void credit_broken_group(struct group *group, struct reading *reading)
{
    size_t count = read_broken_group(group, reading);

    if (group->stopwatch && count < group_events(group))
        return;
    if (group->stopwatch)
        correct_running_time(group, reading);
    if (times_fell(group, reading))
        return;
    credit(group, reading, MIN(count, group->size));
    check_members(group);
}

/* A group of one shows that its CPU went offline only in that its times stand still. */
static bool has_frozen(struct group *group, struct reading *reading, uint64_t now)
{
    bool intermittent = target_rules(group->target)->intermittent;

    if (times_of(reading).enabled_ns > group->seen.enabled_ns || !group_has_baseline(group))
        group->advanced_at = now;
    /* A guest may have had the CPU for the whole interval. */
    if (group->time_stops_in_guests && !intermittent)
        group->advanced_at = now;
    reading->is_idle = intermittent && now > group->advanced_at + group->rotation.stall_limit_ns;
    return !intermittent && now > group->advanced_at + FROZEN_NS;
}

/*
 * A read while a guest runs takes the time since the guest was entered for time off the counters,
 * and the kernel takes that back at the exit. The most that was ever seen is kept, so that the
 * enabled time does not fall, and such moments do not add up to an estimate.
 */
static void keep_time_off_counters(const struct group *group, struct reading *reading)
{
    uint64_t least = times_of(reading).running_ns + group->seen.enabled_ns - group->seen.running_ns;

    reading->words[READ_ENABLED] = MAX(times_of(reading).enabled_ns, least);
}

/* False if the group is now failing or lost. */
static bool take_reading(struct group *group, struct reading *reading, uint64_t now)
{
    size_t expected = READ_COUNTS + group_events(group);
    long got = kernel_read(group->members[0].fd, reading->words, expected);
    bool whole = got == (long)expected && reading->words[READ_MEMBERS] == group_events(group);

    group->statistics->reads++;
    reading->is_idle = false;
    if (got < 0) {
        group->statistics->errors++;
        group_fail(group, (int)-got);
        return false;
    }
    if (whole && group->stopwatch)
        correct_running_time(group, reading);
    if (whole && group->time_stops_in_guests)
        keep_time_off_counters(group, reading);
    if (!whole || times_fell(group, reading) || has_frozen(group, reading, now)) {
        group->statistics->errors++;
        if (!whole && got == READ_COUNTS + 1 && group_has_baseline(group))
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
    if (group->stalled_ns > group->rotation.stall_limit_ns)
        return GROUP_STARVED;
    if (waits)
        return GROUP_WAITING;
    if (!interval.enabled_ns && group->state == GROUP_MULTIPLEXED)
        return GROUP_MULTIPLEXED;
    return interval.running_ns < interval.enabled_ns ? GROUP_MULTIPLEXED : GROUP_COUNTING;
}

/* Whether it missed more time than rotation explains, if it is to run for this share of it. */
static bool ran_less_than(const struct group *group, struct interval interval, double duty_cycle)
{
    return interval.enabled_ns > group->rotation.stall_limit_ns &&
           (double)(interval.enabled_ns - group->rotation.stall_limit_ns) * duty_cycle >
               (double)interval.running_ns;
}

bool group_missed_turns(const struct group *group, struct interval interval)
{
    return ran_less_than(group, interval, 0.95 * group->duty_cycle);
}

static bool may_be_starving(const struct group *group, struct interval interval, bool ran)
{
    /* The group may have stalled late in the interval. */
    if (group->splittable && ran_less_than(group, interval, group->duty_cycle))
        return true;
    if (group->state == GROUP_STARTING)
        return !ran && group->counters && !target_rules(group->target)->intermittent;
    return !ran && group->state == GROUP_WAITING;
}

void group_read(struct group *group, uint64_t now)
{
    struct reading reading;
    struct interval interval;

    if (!group_is_enabled(group) || group->is_frozen || !take_reading(group, &reading, now))
        return;
    interval = group_has_baseline(group) ? credit(group, &reading, group->size)
                                         : take_baseline(group, &reading);
    check_members(group);
    group->credited = times_of(&reading);
    group->missed_turns = group_missed_turns(group, interval);
    group_set_state(group,
                    state_after(group, interval, may_be_starving(group, interval, reading.ran)));
}

void group_flush(struct group *group)
{
    if (group_has_baseline(group))
        group_read(group, clock_now());
}

void group_discard_counts(struct group *group)
{
    struct reading reading;

    if (!take_reading(group, &reading, clock_now()))
        return;
    for (size_t i = 0; i < group->size; i++)
        group->members[i].count = reading.words[READ_COUNTS + i];
    group->credited = times_of(&reading);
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
