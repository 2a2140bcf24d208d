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

static size_t members_on(const event_list *events, const struct pmu *pmu)
{
    size_t members = 0;

    list_each (event, events)
        list_each (evsel, &(*event)->evsels)
            members += evsel->pmu == pmu;
    return members;
}

/* Whether one name in the braces stands for events on both: a family, or the core types. */
static bool one_name_covers(const event_list *events, const struct pmu *a, const struct pmu *b)
{
    const char *text = NULL;
    bool on_a = false, on_b = false;

    list_each (event, events) {
        if ((*event)->text != text)
            on_a = on_b = false;
        text = (*event)->text;
        list_each (evsel, &(*event)->evsels) {
            on_a |= evsel->pmu == a;
            on_b |= evsel->pmu == b;
        }
        if (on_a && on_b)
            return true;
    }
    return false;
}

/* The boxes of a family may also be written out, with as many events for each. */
static bool are_boxes_alike(const event_list *events, const struct pmu *a, const struct pmu *b)
{
    size_t length = pmu_name_family_length(a->name), members = members_on(events, a);

    return length == pmu_name_family_length(b->name) && strncmp(a->name, b->name, length) == 0 &&
           members > 1 && members == members_on(events, b);
}

static const char *check_one_pmu(struct pool *pool, const event_list *events,
                                 const leader_list *leaders)
{
    const struct pmu *first = leaders->at[0]->pmu;

    list_each (leader, leaders) {
        const struct pmu *pmu = (*leader)->pmu;

        if (!one_name_covers(events, first, pmu) && !are_boxes_alike(events, first, pmu))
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
