/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/starvation.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/trace.h"
#include "monitor/reading.h"
#include "monitor/test_group.h"

#define FIRST_RETRY_NS SECOND
#define SLOWEST_RETRY_NS (60 * SECOND)
#define TEST_BUDGET_NS (200 * MILLISECOND)

struct limit_key {
    unsigned pmu;
    int cpu;
};

/* For the test groups that are opened in one go. */
struct test_budget {
    uint64_t deadline;
    size_t descriptors, used;
};

struct counter_limit {
    struct limit_key key;
    unsigned counters; /* 0 once it is lifted */
    bool planned;      /* scratch, for starvation_apply_plan() */
    uint64_t since, retry_at, stall_limit_ns;
    struct test_group retry;        /* a copy of what starved last */
    struct test_group side_by_side; /* the groups that were planned to run side by side, as one */
    uint64_t side_by_side_test_at;  /* no sooner than this */
    bool side_by_side_in_doubt;     /* scratch, for starvation_check() */
};

static struct counter_limit *find(const struct starvation *starvation, const struct pmu *pmu,
                                  int cpu)
{
    return table_get(&starvation->limits_by_key, &(struct limit_key){pmu->id, cpu},
                     sizeof(struct limit_key));
}

unsigned starvation_counter_limit(const struct starvation *starvation, const struct pmu *pmu,
                                  int cpu)
{
    const struct counter_limit *limit = find(starvation, pmu, cpu);

    return limit ? limit->counters : 0;
}

static void postpone_check_to(struct starvation *starvation, uint64_t when)
{
    starvation->check_at = MAX(starvation->check_at, when);
}

static void schedule_retry(struct starvation *starvation, struct counter_limit *limit, uint64_t now)
{
    limit->retry_at = now + MIN(MAX((now - limit->since) / 2, FIRST_RETRY_NS), SLOWEST_RETRY_NS);
    starvation->retry_at = MIN(starvation->retry_at, limit->retry_at);
}

static struct counter_limit *find_or_add(struct starvation *starvation, const struct group *group)
{
    struct counter_limit *limit = find(starvation, group->pmu, group->event_cpu.cpu);

    if (!limit) {
        limit = pool_new(&starvation->pool, struct counter_limit);
        limit->key = (struct limit_key){group->pmu->id, group->event_cpu.cpu};
        table_put(&starvation->pool, &starvation->limits_by_key, &limit->key, sizeof(limit->key),
                  limit);
        list_add(&starvation->pool, &starvation->limits, limit);
    }
    limit->stall_limit_ns = group->rotation.stall_limit_ns;
    return limit;
}

static bool is_already_below(const struct counter_limit *limit, unsigned counters)
{
    return limit->counters && limit->counters < counters;
}

/* To one counter fewer than the retry group takes. */
static void lower(struct starvation *starvation, struct counter_limit *limit, uint64_t now)
{
    if (!limit->counters) {
        limit->since = now;
        starvation->in_force++;
    }
    limit->counters = limit->retry.counters - 1;
    trace(TRACE_PLAN, "cpu%d: groups are limited to %u counters", limit->key.cpu, limit->counters);
    schedule_retry(starvation, limit, now);
}

static bool lower_below_group(struct starvation *starvation, const struct group *group,
                              uint64_t now)
{
    struct counter_limit *limit = find_or_add(starvation, group);

    if (is_already_below(limit, group->counters))
        return false;
    test_group_clear(&limit->retry);
    for (size_t i = 0; i < group->size; i++)
        list_add(&starvation->pool, &limit->retry.members,
                 {group->members[i].counter->details->key.member.encoding, -1});
    limit->retry.counters = group->counters;
    lower(starvation, limit, now);
    return true;
}

static void close_test_groups(struct counter_limit *limit)
{
    test_group_close(&limit->retry);
    test_group_close(&limit->side_by_side);
}

static void lift(struct starvation *starvation, struct counter_limit *limit)
{
    if (limit->counters) {
        trace(TRACE_PLAN, "cpu%d: the limit of %u counters is lifted", limit->key.cpu,
              limit->counters);
        starvation->in_force--;
    }
    limit->counters = 0;
    close_test_groups(limit);
}

/*
 * A retry group that ran lifts the whole limit. If there is still too little room, it comes back.
 * If the side-by-side test ran, the groups only share their turns with another user's.
 */
static bool finish_test(struct starvation *starvation, struct counter_limit *limit, uint64_t now)
{
    bool starved = limit->side_by_side.open_count && !test_group_has_run(&limit->side_by_side);
    bool retry_ran = test_group_has_run(&limit->retry);
    struct test_group spare;

    if (limit->side_by_side.open_count && !starved)
        limit->side_by_side_test_at = now + SLOWEST_RETRY_NS;
    close_test_groups(limit);
    if (retry_ran) {
        lift(starvation, limit);
        return true;
    }
    if (!starved || is_already_below(limit, limit->side_by_side.counters))
        return false;
    spare = limit->retry;
    limit->retry = limit->side_by_side;
    limit->side_by_side = spare;
    lower(starvation, limit, now);
    return true;
}

/* The first test group fits in the descriptors that are kept back for trials. */
static bool start_test(struct starvation *starvation, struct counter_limit *limit,
                       struct test_group *group, struct test_budget *budget)
{
    if (clock_now() >= budget->deadline ||
        (budget->used && budget->used + group->members.count > budget->descriptors))
        return false;
    test_group_start(group, limit->key.cpu);
    budget->used += group->open_count;
    postpone_check_to(starvation, clock_now() + limit->stall_limit_ns);
    return true;
}

static struct test_budget budget_from(const struct monitor *monitor, uint64_t now)
{
    return (struct test_budget){.deadline = now + TEST_BUDGET_NS,
                                .descriptors = monitor->max_descriptors -
                                               MIN(monitor->descriptors, monitor->max_descriptors)};
}

/* Small groups all go on running when a pinned user takes a counter, but fewer of them at once. */
static void test_side_by_side(struct starvation *starvation, const struct monitor *monitor,
                              const struct plan *plan, uint64_t now)
{
    struct test_budget budget = budget_from(monitor, now);

    list_each (planned, &plan->groups) {
        const struct group_layout *layout = planned->side_by_side;
        struct counter_limit *limit =
            layout ? find(starvation, layout->members.at[0]->pmu, planned->event_cpu.cpu) : NULL;

        if (!limit || !limit->side_by_side_in_doubt || group_layout_counters(layout) < 2)
            continue;
        limit->side_by_side_in_doubt = false;
        test_group_clear(&limit->side_by_side);
        list_each (member, &layout->members)
            list_add(&starvation->pool, &limit->side_by_side.members,
                     {(*member)->key.encoding, -1});
        limit->side_by_side.counters = group_layout_counters(layout);
        start_test(starvation, limit, &limit->side_by_side, &budget);
    }
    list_each (limit, &starvation->limits)
        (*limit)->side_by_side_in_doubt = false;
}

/* Returns whether the group runs, but too seldom. */
static bool check_waiting_group(struct starvation *starvation, struct monitor *monitor,
                                struct group *group, uint64_t now)
{
    struct counter_limit *limit;

    group_check_running(group, now);
    monitor_note_state(monitor, group);
    if (group->state != GROUP_MULTIPLEXED || !group->missed_turns)
        return false;
    limit = find_or_add(starvation, group);
    limit->side_by_side_in_doubt = now >= limit->side_by_side_test_at;
    return limit->side_by_side_in_doubt;
}

bool starvation_check(struct starvation *starvation, struct monitor *monitor,
                      const struct plan *plan)
{
    uint64_t now = starvation->check_at || monitor->needs_starvation_check ? clock_now() : 0;
    bool due = starvation->check_at && now >= starvation->check_at;
    bool scheduled = starvation->check_at && !due;
    bool changed = false, in_doubt = false;

    if (!due && !monitor->needs_starvation_check)
        return false;
    if (due) {
        starvation->check_at = 0;
        list_each (limit, &starvation->limits)
            changed |= finish_test(starvation, *limit, now);
    }
    list_each (each, &monitor->groups) {
        struct group *group = *each;

        if (group->state == GROUP_WAITING && due)
            in_doubt |= check_waiting_group(starvation, monitor, group, now);
        if (group->state == GROUP_WAITING && !scheduled)
            postpone_check_to(starvation, now + group->rotation.stall_limit_ns + MILLISECOND);
        if (group->state == GROUP_STARVED && group->splittable && group->users == group->size)
            changed |= lower_below_group(starvation, group, now);
    }
    if (in_doubt && !monitor->paused)
        test_side_by_side(starvation, monitor, plan, now);
    monitor->needs_starvation_check = false;
    return changed;
}

void starvation_retry(struct starvation *starvation, const struct monitor *monitor)
{
    uint64_t now = starvation->in_force ? clock_now() : 0;
    struct test_budget budget = budget_from(monitor, now);

    if (!starvation->in_force || now < starvation->retry_at || starvation->check_at ||
        monitor->paused)
        return;
    starvation->retry_at = NEVER;
    list_each (each, &starvation->limits) {
        struct counter_limit *limit = *each;

        if (!limit->counters)
            continue;
        if (limit->retry_at <= now && start_test(starvation, limit, &limit->retry, &budget))
            schedule_retry(starvation, limit, now);
        starvation->retry_at = MIN(starvation->retry_at, limit->retry_at);
    }
}

void starvation_apply_plan(struct starvation *starvation, const struct plan *plan)
{
    if (!starvation->limits.count)
        return;
    list_each (planned, &plan->groups) {
        struct counter_limit *limit =
            find(starvation, planned->layout->members.at[0]->pmu, planned->event_cpu.cpu);

        if (limit)
            limit->planned = true;
    }
    list_each (limit, &starvation->limits) {
        if (!(*limit)->planned)
            lift(starvation, *limit);
        (*limit)->planned = false;
    }
}

void starvation_close_retries(struct starvation *starvation)
{
    list_each (limit, &starvation->limits)
        close_test_groups(*limit);
}

void starvation_free(struct starvation *starvation)
{
    starvation_close_retries(starvation);
    pool_free(&starvation->pool);
}
