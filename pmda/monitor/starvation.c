/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/starvation.h"

#include <sys/param.h>

#include "common/clock.h"
#include "monitor/kernel.h"

#define FIRST_SCOUT_NS SECOND
#define SLOWEST_SCOUT_NS (60 * SECOND)
#define ROUND_NS (200 * MILLISECOND)

struct pmu_cpu {
    unsigned pmu;
    int cpu;
};

struct scout_member {
    struct encoding encoding;
    int fd;
};

struct shortage {
    struct pmu_cpu pmu_cpu;
    unsigned limit; /* 0 once it is over */
    bool planned;
    uint64_t since, scout_at, patience_ns;
    LIST(struct scout_member) members; /* of the group that starved last */
    size_t scouting;                   /* how many of them are open */
};

static struct shortage *find(const struct starvation *starvation, const struct pmu *pmu, int cpu)
{
    return table_get(&starvation->by_site, &(struct pmu_cpu){pmu->id, cpu}, sizeof(struct pmu_cpu));
}

unsigned starvation_counter_limit(const struct starvation *starvation, const struct pmu *pmu,
                                  int cpu)
{
    const struct shortage *shortage = find(starvation, pmu, cpu);

    return shortage ? shortage->limit : 0;
}

static void look_by(struct starvation *starvation, uint64_t when)
{
    starvation->look_at = MAX(starvation->look_at, when);
}

static void recall(struct shortage *shortage)
{
    while (shortage->scouting)
        kernel_close(shortage->members.at[--shortage->scouting].fd);
}

static void put_off_scout(struct starvation *starvation, struct shortage *shortage, uint64_t now)
{
    shortage->scout_at =
        now + MIN(MAX((now - shortage->since) / 2, FIRST_SCOUT_NS), SLOWEST_SCOUT_NS);
    starvation->scout_at = MIN(starvation->scout_at, shortage->scout_at);
}

static bool lower_limit(struct starvation *starvation, const struct group *group, uint64_t now)
{
    struct shortage *shortage = find(starvation, group->pmu, group->event_cpu.cpu);

    if (!shortage) {
        shortage = pool_new(&starvation->pool, struct shortage);
        shortage->pmu_cpu = (struct pmu_cpu){group->pmu->id, group->event_cpu.cpu};
        table_put(&starvation->pool, &starvation->by_site, &shortage->pmu_cpu,
                  sizeof(shortage->pmu_cpu), shortage);
        list_add(&starvation->pool, &starvation->shortages, shortage);
    }
    if (shortage->limit && shortage->limit < group->counters)
        return false;
    if (!shortage->limit) {
        shortage->since = now;
        starvation->limited++;
    }
    recall(shortage);
    shortage->members.count = 0;
    for (size_t i = 0; i < group->size; i++)
        list_add(&starvation->pool, &shortage->members,
                 {group->slots[i].counter->key.member.encoding, -1});
    shortage->limit = group->counters - 1;
    shortage->patience_ns = group->patience_ns;
    put_off_scout(starvation, shortage, now);
    return true;
}

static void end_shortage(struct starvation *starvation, struct shortage *shortage)
{
    starvation->limited -= shortage->limit != 0;
    shortage->limit = 0;
    recall(shortage);
}

static bool scout_ran(const struct shortage *shortage)
{
    uint64_t words[READ_COUNTS + GROUP_MAX];

    return shortage->scouting &&
           kernel_read(shortage->members.at[0].fd, words, COUNT_OF(words)) > READ_RUNNING &&
           words[READ_RUNNING];
}

/* A scout shows room for one more counter; if the whole is still too much, it is split again. */
static bool hear_scouts(struct starvation *starvation)
{
    size_t limited = starvation->limited;

    list_each (shortage, &starvation->shortages) {
        if (scout_ran(*shortage))
            end_shortage(starvation, *shortage);
        recall(*shortage);
    }
    return starvation->limited < limited;
}

bool starvation_check(struct starvation *starvation, struct monitor *monitor)
{
    uint64_t now = starvation->look_at || monitor->suspicious ? clock_now() : 0;
    bool due = starvation->look_at && now >= starvation->look_at,
         waiting = starvation->look_at && !due;
    bool changed = due && hear_scouts(starvation);

    if (!due && !monitor->suspicious)
        return false;
    if (due)
        starvation->look_at = 0;
    list_each (each, &monitor->groups) {
        struct group *group = *each;

        if (group->watched && due) {
            uint64_t stalled = group->stalled_ns;

            group_look(group, now);
            monitor_note(monitor, group);
            /* It stays watched only while its stall grows towards a verdict. */
            group->watched &= group->stalled_ns > stalled && !group_is_starved(group);
        }
        if (group->watched && !waiting)
            look_by(starvation, now + group->patience_ns + MILLISECOND);
        if (group->splittable && group->users == group->size && group_is_starved(group))
            changed |= lower_limit(starvation, group, now);
    }
    monitor->suspicious = false;
    return changed;
}

static void send_scout(struct shortage *shortage)
{
    for (size_t i = 0; i < shortage->members.count; i++) {
        int fd = kernel_open(
            &(struct open_request){.encoding = &shortage->members.at[i].encoding,
                                   .cpu = shortage->pmu_cpu.cpu,
                                   .leader = i ? shortage->members.at[0].fd : NO_LEADER});

        if (fd < 0) {
            recall(shortage);
            return;
        }
        shortage->members.at[shortage->scouting++].fd = fd;
    }
    kernel_switch(shortage->members.at[0].fd, true);
}

void starvation_retry(struct starvation *starvation, const struct monitor *monitor)
{
    uint64_t now = starvation->limited ? clock_now() : 0;
    size_t descriptors = monitor->descriptors;

    if (!starvation->limited || now < starvation->scout_at || starvation->look_at ||
        monitor->paused)
        return;
    starvation->scout_at = NEVER;
    list_each (each, &starvation->shortages) {
        struct shortage *shortage = *each;
        /* The first scout fits in the descriptors that are kept back for trials. */
        bool within_limit = descriptors == monitor->descriptors ||
                            descriptors + shortage->members.count <= monitor->max_descriptors;

        if (!shortage->limit)
            continue;
        if (shortage->scout_at <= now && within_limit && clock_now() < now + ROUND_NS) {
            send_scout(shortage);
            descriptors += shortage->scouting;
            put_off_scout(starvation, shortage, now);
            look_by(starvation, clock_now() + shortage->patience_ns);
        }
        starvation->scout_at = MIN(starvation->scout_at, shortage->scout_at);
    }
}

void starvation_apply_plan(struct starvation *starvation, const struct plan *plan)
{
    if (!starvation->limited)
        return;
    list_each (planned, &plan->groups) {
        struct shortage *shortage =
            find(starvation, planned->layout->members.at[0]->pmu, planned->event_cpu.cpu);

        if (shortage)
            shortage->planned = true;
    }
    list_each (shortage, &starvation->shortages) {
        if (!(*shortage)->planned)
            end_shortage(starvation, *shortage);
        (*shortage)->planned = false;
    }
}

void starvation_close_retries(struct starvation *starvation)
{
    list_each (shortage, &starvation->shortages)
        recall(*shortage);
}

void starvation_free(struct starvation *starvation)
{
    starvation_close_retries(starvation);
    pool_free(&starvation->pool);
}
