/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks that the events of a {a,b} group can be one group of the kernel's, and ties them. */
#include "event/resolver.h"

#include <string.h>

typedef LIST(const struct evsel *) host_list;

/* The kernel lets these join any group. A described PMU may have their type, but not their name. */
static bool joins_anywhere(const struct event *event)
{
    const struct pmu *pmu = event->evsels.at[0].pmu;

    return strcmp(pmu->name, "software") == 0 || strcmp(pmu->name, "msr") == 0 ||
           strcmp(pmu->name, "tracepoint") == 0;
}

static bool has_host(const host_list *hosts, const struct pmu *pmu)
{
    list_each (host, hosts)
        if ((*host)->pmu == pmu)
            return true;
    return false;
}

/* A family gives an event for each box, so PMUs are compared by how many members each one has. */
static const char *check_hosts(struct resolver *resolver, const event_list *events,
                               const host_list *hosts)
{
    const struct pmu *first = hosts->at[0]->pmu;
    size_t first_members = 0;

    list_each (host, hosts) {
        const struct pmu *pmu = (*host)->pmu;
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
            return pool_printf(resolver->pool,
                               "the group mixes %s and %s, whose counters cannot start "
                               "together; give each PMU its own group",
                               first->name, pmu->name);
    }
    return NULL;
}

static const char *join_hosts(struct resolver *resolver, struct event *guest,
                              const host_list *hosts)
{
    struct evsel own = guest->evsels.at[0];

    guest->evsels.count = 0;
    list_each (host, hosts) {
        if ((*host)->pmu->has_cpumask)
            return pool_printf(resolver->pool,
                               "%s counts on every CPU and %s does not; take it out of the group",
                               guest->name, (*host)->pmu->name);
        own.pmu = (*host)->pmu;
        own.cpus = (*host)->cpus;
        list_add(resolver->pool, &guest->evsels, own);
    }
    return NULL;
}

const char *bond_tie(struct resolver *resolver, const event_list *events)
{
    host_list hosts = {0};
    const char *error;

    if (events->count < 2)
        return NULL;
    if (events->count > EXPANSION_MAX)
        return pool_printf(resolver->pool, "the group has more than %d events; split it",
                           EXPANSION_MAX);
    list_each (event, events) {
        if (!(*event)->evsels.count ||
            (*event)->evsels.at[0].encoding.flags & (ENCODING_PINNED | ENCODING_EXCLUSIVE))
            return pool_printf(resolver->pool,
                               "%s is constant, pinned or exclusive, and so stands alone; "
                               "take it out of the group",
                               (*event)->name);
        list_each (evsel, &(*event)->evsels)
            if (!joins_anywhere(*event) && !has_host(&hosts, evsel->pmu))
                list_add(resolver->pool, &hosts, evsel);
    }
    if (hosts.count && (error = check_hosts(resolver, events, &hosts)))
        return error;
    if (!hosts.count)
        list_add(resolver->pool, &hosts, events->at[0]->evsels.at);
    resolver->explicit_groups++;
    list_each (event, events) {
        if (joins_anywhere(*event) && (error = join_hosts(resolver, *event, &hosts)))
            return error;
        (*event)->explicit_group = resolver->explicit_groups;
    }
    return NULL;
}
