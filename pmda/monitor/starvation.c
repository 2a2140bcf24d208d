/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/starvation.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/trace.h"
#include "monitor/kernel.h"
#include "monitor/reading.h"

#define FIRST_RETRY_NS SECOND
#define SLOWEST_RETRY_NS (60 * SECOND)
#define RETRY_BUDGET_NS (200 * MILLISECOND)

struct limit_key {
    unsigned pmu;
    int cpu;
};

struct retry_member {
    struct encoding encoding;
    int fd;
};

struct counter_limit {
    struct limit_key key;
    unsigned counters; /* 0 once it is lifted */
    bool planned;      /* scratch, for starvation_apply_plan() */
    uint64_t since, retry_at, stall_limit_ns;
    LIST(struct retry_member) members; /* of the group that starved last */
    size_t open_count;                 /* how many of them are open as the retry group */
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

static void close_retry_group(struct counter_limit *limit)
{
    while (limit->open_count)
        kernel_close(limit->members.at[--limit->open_count].fd);
}

static void schedule_retry(struct starvation *starvation, struct counter_limit *limit, uint64_t now)
{
    limit->retry_at = now + MIN(MAX((now - limit->since) / 2, FIRST_RETRY_NS), SLOWEST_RETRY_NS);
    starvation->retry_at = MIN(starvation->retry_at, limit->retry_at);
}

static bool lower_limit(struct starvation *starvation, const struct group *group, uint64_t now)
{
    struct counter_limit *limit = find(starvation, group->pmu, group->event_cpu.cpu);

    if (!limit) {
        limit = pool_new(&starvation->pool, struct counter_limit);
        limit->key = (struct limit_key){group->pmu->id, group->event_cpu.cpu};
        table_put(&starvation->pool, &starvation->limits_by_key, &limit->key, sizeof(limit->key),
                  limit);
        list_add(&starvation->pool, &starvation->limits, limit);
    }
    if (limit->counters && limit->counters < group->counters)
        return false;
    if (!limit->counters) {
        limit->since = now;
        starvation->in_force++;
    }
    close_retry_group(limit);
    limit->members.count = 0;
    for (size_t i = 0; i < group->size; i++)
        list_add(&starvation->pool, &limit->members,
                 {group->members[i].counter->details->key.member.encoding, -1});
    limit->counters = group->counters - 1;
    trace(TRACE_PLAN, "%s on cpu%d: groups are limited to %u counters", group->pmu->name,
          limit->key.cpu, limit->counters);
    limit->stall_limit_ns = group->stall_limit_ns;
    schedule_retry(starvation, limit, now);
    return true;
}

static void lift(struct starvation *starvation, struct counter_limit *limit)
{
    if (limit->counters) {
        trace(TRACE_PLAN, "cpu%d: the limit of %u counters is lifted", limit->key.cpu,
              limit->counters);
        starvation->in_force--;
    }
    limit->counters = 0;
    close_retry_group(limit);
}

static bool retry_group_ran(const struct counter_limit *limit)
{
    uint64_t words[READ_COUNTS + GROUP_MAX];

    return limit->open_count &&
           kernel_read(limit->members.at[0].fd, words, COUNT_OF(words)) > READ_RUNNING &&
           words[READ_RUNNING];
}

/* A retry group that ran lifts the whole limit. If there is still too little room, it comes back.
 */
static bool finish_retries(struct starvation *starvation)
{
    size_t in_force = starvation->in_force;

    list_each (limit, &starvation->limits) {
        if (retry_group_ran(*limit))
            lift(starvation, *limit);
        close_retry_group(*limit);
    }
    return starvation->in_force < in_force;
}

bool starvation_check(struct starvation *starvation, struct monitor *monitor)
{
    uint64_t now = starvation->check_at || monitor->needs_starvation_check ? clock_now() : 0;
    bool due = starvation->check_at && now >= starvation->check_at,
         scheduled = starvation->check_at && !due;
    bool changed = due && finish_retries(starvation);

    if (!due && !monitor->needs_starvation_check)
        return false;
    if (due)
        starvation->check_at = 0;
    list_each (each, &monitor->groups) {
        struct group *group = *each;

        if (group->state == GROUP_WAITING && due) {
            group_check_running(group, now);
            monitor_note_state(monitor, group);
        }
        if (group->state == GROUP_WAITING && !scheduled)
            postpone_check_to(starvation, now + group->stall_limit_ns + MILLISECOND);
        if (group->state == GROUP_STARVED && group->splittable && group->users == group->size)
            changed |= lower_limit(starvation, group, now);
    }
    monitor->needs_starvation_check = false;
    return changed;
}

static void open_retry_group(struct counter_limit *limit)
{
    for (size_t i = 0; i < limit->members.count; i++) {
        int fd =
            kernel_open(&(struct open_request){.encoding = &limit->members.at[i].encoding,
                                               .cpu = limit->key.cpu,
                                               .target = &system_target,
                                               .leader = i ? limit->members.at[0].fd : NO_LEADER});

        if (fd < 0) {
            close_retry_group(limit);
            return;
        }
        limit->members.at[limit->open_count++].fd = fd;
    }
    kernel_enable(limit->members.at[0].fd, true);
}

void starvation_retry(struct starvation *starvation, const struct monitor *monitor)
{
    uint64_t now = starvation->in_force ? clock_now() : 0;
    size_t descriptors = monitor->descriptors;

    if (!starvation->in_force || now < starvation->retry_at || starvation->check_at ||
        monitor->paused)
        return;
    starvation->retry_at = NEVER;
    list_each (each, &starvation->limits) {
        struct counter_limit *limit = *each;
        /* The first retry group fits in the descriptors that are kept back for trials. */
        bool within_limit = descriptors == monitor->descriptors ||
                            descriptors + limit->members.count <= monitor->max_descriptors;

        if (!limit->counters)
            continue;
        if (limit->retry_at <= now && within_limit && clock_now() < now + RETRY_BUDGET_NS) {
            open_retry_group(limit);
            descriptors += limit->open_count;
            schedule_retry(starvation, limit, now);
            postpone_check_to(starvation, clock_now() + limit->stall_limit_ns);
        }
        starvation->retry_at = MIN(starvation->retry_at, limit->retry_at);
    }
}

void starvation_apply_plan(struct starvation *starvation, const struct plan *plan)
{
    if (!starvation->in_force)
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
        close_retry_group(*limit);
}

void starvation_free(struct starvation *starvation)
{
    starvation_close_retries(starvation);
    pool_free(&starvation->pool);
}
