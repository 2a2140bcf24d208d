/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "plan/admit.h"
#include "plan/pack.h"

enum {
    HYPERVISOR_GROUPS_PER_CPU = 8
};

enum scope {
    SYSTEM_WIDE,
    PER_CGROUP,
    SCOPES
};

/* One PMU in one place. */
struct site {
    struct {
        unsigned pmu;
        int home;
    } key;
    struct place place;
    const struct pmu *pmu;
    member_list members[SCOPES];
    layout layouts[SCOPES];
    unsigned rivals, turns;
};

struct planner {
    struct plan *plan;
    const struct plan_request *request;
    struct pool scratch;
    LIST(struct site *) sites;
    struct table sites_by_key, visited, layouts;
};

static struct site *site_at(struct planner *planner, const struct pmu *pmu, struct place place)
{
    struct site wanted = {.key = {pmu->id, place.home}, .place = place, .pmu = pmu};
    struct site *site = table_get(&planner->sites_by_key, &wanted.key, sizeof(wanted.key));

    if (!site) {
        site = pool_new(&planner->scratch, struct site);
        *site = wanted;
        table_put(&planner->scratch, &planner->sites_by_key, &site->key, sizeof(site->key), site);
        list_add(&planner->scratch, &planner->sites, site);
    }
    return site;
}

static void spread(struct planner *planner, struct member *member, const place_list *places)
{
    const void *key[] = {member, places};

    if (!table_add(&planner->scratch, &planner->visited, key, sizeof(key)))
        return;
    list_each (place, places)
        list_add(&planner->scratch,
                 &site_at(planner, member->pmu, *place)->members[member->per_cgroup], member);
    if (member->leader)
        spread(planner, member->leader, places);
}

static int by_order(const void *a, const void *b)
{
    return THREE_WAY((*(struct member *const *)a)->order, (*(struct member *const *)b)->order);
}

/* Sites with the same members and limit are one kind of CPU, and are packed once. */
static layout layout_for(struct planner *planner, const struct site *site, member_list *members)
{
    const struct oracle *oracle = &planner->request->oracle;
    uint64_t key[2] = {oracle->limit(oracle->state, site->pmu, site->place.cpu)};
    size_t kept = 0;
    layout *known;

    if (!members->count)
        return (layout){0};
    list_sort(members, by_order);
    list_each (member, members)
        if (!kept || members->at[kept - 1] != *member)
            members->at[kept++] = *member;
    members->count = kept;
    key[1] = hash_bytes(0, members->at, kept * sizeof(*members->at));
    if (!(known = table_get(&planner->layouts, key, sizeof(key)))) {
        known = pool_new(&planner->scratch, layout);
        *known = pack(&planner->plan->pool, members, oracle, site->place.cpu, (unsigned)key[0]);
        /* A CPU that can open nothing says nothing of the others. */
        if (site->pmu->unlimited || oracle->fits(oracle->state, &(member_list){members->at, 1, 0},
                                                 site->place.cpu) != -ENODEV)
            table_put(&planner->scratch, &planner->layouts,
                      pool_slice(&planner->scratch, (const char *)key, sizeof(key)), sizeof(key),
                      known);
    }
    return *known;
}

static void admit_cgroups(struct planner *planner)
{
    const struct plan_request *request = planner->request;
    struct plan *plan = planner->plan;
    size_t wanted = MIN(request->cgroups->list.count, request->max_cgroups);
    size_t each = plan->descriptors_per_cgroup;
    size_t spare = request->max_descriptors - MIN(plan->descriptors, request->max_descriptors);

    if (each)
        wanted = MIN(wanted, request->max_cgroup_descriptors / each);
    plan->cgroup_count = each ? MIN(wanted, spare / each) : wanted;
    plan->descriptors_wanted += plan->descriptors + wanted * each;
    plan->descriptors += plan->cgroup_count * each;
}

/* A task counts in its own cgroup and in every one above it, so so many can be active at once. */
static unsigned cgroup_depth(struct planner *planner)
{
    const struct cgroup *cgroups = planner->request->cgroups->list.at;
    struct table names = {0};
    unsigned deepest = 0;

    for (size_t i = 0; i < planner->plan->cgroup_count; i++)
        table_add_text(&planner->scratch, &names, cgroups[i].name);
    for (size_t i = 0; i < planner->plan->cgroup_count; i++) {
        const char *name = cgroups[i].name;
        unsigned depth = 1;

        for (const char *slash = name; name[1] && (slash = strchr(slash, '/')); slash++)
            depth += table_get(&names, name, MAX((size_t)(slash - name), 1)) != NULL;
        deepest = MAX(deepest, depth);
    }
    return deepest;
}

static bool is_pinned(const struct lineup *lineup)
{
    return lineup->members.at[0]->key.encoding.flags & ENCODING_PINNED;
}

static size_t count_rotating(const layout *lineups)
{
    size_t count = 0;

    list_each (lineup, lineups)
        count += !is_pinned(lineup);
    return count;
}

/* Groups that fit side by side all run all the time. Otherwise the kernel rotates them. */
static void share_time(struct planner *planner, struct site *site, unsigned depth)
{
    const struct oracle *oracle = &planner->request->oracle;
    const layout *own = &site->layouts[SYSTEM_WIDE], *cgroup = &site->layouts[PER_CGROUP];
    member_list together = {0};

    site->rivals = site->turns =
        site->pmu->unlimited
            ? 1
            : (unsigned)MAX(count_rotating(own) + count_rotating(cgroup) * depth, 1);
    if (site->rivals == 1 || own->count > 1 || cgroup->count != 1)
        return;
    list_each (member, &site->members[SYSTEM_WIDE])
        list_add(&planner->scratch, &together, *member);
    for (unsigned i = 0; i < depth; i++)
        list_each (member, &site->members[PER_CGROUP])
            list_add(&planner->scratch, &together, *member);
    members_arrange(&together);
    if (together.count <= site->pmu->group_max &&
        oracle->fits(oracle->state, &together, site->place.cpu) == 0)
        site->turns = 1;
}

/*
 * Starting a group makes the kernel stop every other event on its CPU for a moment, and that is a
 * hypervisor call each. Their counts are the same anywhere, so a long list goes on to other CPUs.
 */
static struct place place_for(const struct planner *planner, const struct site *site, size_t group)
{
    const struct event_set *events = planner->request->events;
    size_t round = group / HYPERVISOR_GROUPS_PER_CPU;

    if (!site->pmu->roaming || !round || !events->cpus.count)
        return site->place;
    return (struct place){site->place.home, events->cpus.at[round % events->cpus.count]};
}

static void add_groups(struct planner *planner, const struct cgroup *cgroup)
{
    list_each (site, &planner->sites) {
        const layout *lineups = &(*site)->layouts[cgroup ? PER_CGROUP : SYSTEM_WIDE];

        for (size_t i = 0; i < lineups->count; i++)
            list_add(&planner->plan->pool, &planner->plan->groups,
                     {&lineups->at[i], place_for(planner, *site, i), cgroup, (*site)->rivals,
                      is_pinned(&lineups->at[i]) ? 1 : (*site)->turns});
    }
}

struct plan *plan_make(const struct plan_request *request)
{
    struct pool first = {0};
    struct plan *plan = pool_new(&first, struct plan);
    struct planner planner = {.plan = plan, .request = request};
    unsigned depth;

    plan->pool = first;
    admit_events(plan, request, &planner.scratch);
    list_each (event, &request->events->events)
        list_each (source, &(*event)->sources)
            if (plan->verdicts[source->index].member)
                spread(&planner, plan->verdicts[source->index].member, source->places);
    list_each (each, &planner.sites) {
        struct site *site = *each;

        for (int scope = 0; scope < SCOPES; scope++)
            site->layouts[scope] = layout_for(&planner, site, &site->members[scope]);
        plan->descriptors += site->members[SYSTEM_WIDE].count;
        plan->descriptors_per_cgroup += site->members[PER_CGROUP].count;
    }
    admit_cgroups(&planner);
    depth = cgroup_depth(&planner);
    list_each (site, &planner.sites)
        share_time(&planner, *site, depth);
    add_groups(&planner, NULL);
    for (size_t i = 0; i < plan->cgroup_count; i++)
        add_groups(&planner, &request->cgroups->list.at[i]);
    pool_free(&planner.scratch);
    return plan;
}

void plan_free(struct plan *plan)
{
    if (plan)
        pool_free(&plan->pool);
}
