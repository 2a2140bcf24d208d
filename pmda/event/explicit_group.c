/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/explicit_group.h"

#include <string.h>

/* The group's first evsel on each PMU. A group is opened once on each box or core type. */
typedef LIST(const struct evsel *) leader_list;

static bool joins_any_group(const struct event *event)
{
    return pmu_has(event->evsels.at[0].pmu, PMU_JOINS_ANY_GROUP);
}

static bool has_leader_on(const leader_list *leaders, const struct pmu *pmu)
{
    list_each (leader, leaders)
        if ((*leader)->pmu == pmu)
            return true;
    return false;
}

/* A family gives an event for each box, so PMUs are compared by how many members each one has. */
static const char *check_one_pmu(struct pool *pool, const event_list *events,
                                 const leader_list *leaders)
{
    const struct pmu *first = leaders->at[0]->pmu;
    size_t first_members = 0;

    list_each (leader, leaders) {
        const struct pmu *pmu = (*leader)->pmu;
        size_t members = 0, stem = pmu_box(pmu) < 0
                                       ? SIZE_MAX
                                       : (size_t)(strrchr(pmu->name, '_') - pmu->name + 1);
        bool shared = false;

        list_each (event, events)
            list_each (evsel, &(*event)->evsels)
                if (evsel->pmu == pmu) {
                    members++;
                    shared |= (*event)->evsels.count > 1;
                }
        if (pmu == first)
            first_members = members;
        else if (members != first_members || (!shared && members < 2) ||
                 (!shared && strncmp(pmu->name, first->name, stem) != 0))
            return pool_printf(pool,
                               "the group mixes %s and %s, whose counters cannot start "
                               "together; give each PMU its own group",
                               first->name, pmu->name);
    }
    return NULL;
}

/* A software event is opened in each PMU's group, on that PMU's CPUs. */
static const char *copy_to_each_pmu(struct pool *pool, struct event *event,
                                    const leader_list *leaders)
{
    struct evsel own = event->evsels.at[0];

    event->evsels.count = 0;
    list_each (leader, leaders) {
        if ((*leader)->pmu->has_cpumask)
            return pool_printf(pool,
                               "%s counts on every CPU and %s does not; take it out of the group",
                               event->name, (*leader)->pmu->name);
        own.pmu = (*leader)->pmu;
        own.cpus = (*leader)->cpus;
        list_add(pool, &event->evsels, own);
    }
    return NULL;
}

const char *explicit_group_make(struct event_set *set, const event_list *events)
{
    struct pool *pool = &set->pool;
    leader_list leaders = {0};
    const char *error;

    if (events->count < 2)
        return NULL;
    if (events->count > EXPANSION_MAX)
        return pool_printf(pool, "the group has more than %d events; split it", EXPANSION_MAX);
    list_each (event, events) {
        if (!(*event)->evsels.count ||
            (*event)->evsels.at[0].encoding.flags & (ENCODING_PINNED | ENCODING_EXCLUSIVE))
            return pool_printf(pool,
                               "%s is constant, pinned or exclusive, and so stands alone; "
                               "take it out of the group",
                               (*event)->name);
        list_each (evsel, &(*event)->evsels)
            if (!joins_any_group(*event) && !has_leader_on(&leaders, evsel->pmu))
                list_add(pool, &leaders, evsel);
    }
    if (leaders.count && (error = check_one_pmu(pool, events, &leaders)))
        return error;
    if (!leaders.count)
        list_add(pool, &leaders, events->at[0]->evsels.at);
    set->explicit_group_count++;
    list_each (event, events) {
        if (joins_any_group(*event) && (error = copy_to_each_pmu(pool, *event, &leaders)))
            return error;
        (*event)->explicit_group = set->explicit_group_count;
    }
    return NULL;
}
