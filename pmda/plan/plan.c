/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/hash.h"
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
struct pmu_cpu {
    struct {
        unsigned pmu;
        int instance_cpu;
    } key;
    struct event_cpu event_cpu;
    const struct pmu *pmu;
    member_list members[SCOPES];
    layout_list layouts[SCOPES];
    unsigned competing_groups, rotation_length;
};

struct planner {
    struct plan *plan;
    const struct plan_request *request;
    struct pool scratch;
    LIST(struct pmu_cpu *) pmu_cpus;
    struct table pmu_cpus_by_key, visited, layouts;
};

static struct pmu_cpu *pmu_cpu_for(struct planner *planner, const struct pmu *pmu,
                                   struct event_cpu event_cpu)
{
    struct pmu_cpu wanted = {
        .key = {pmu->id, event_cpu.instance_cpu}, .event_cpu = event_cpu, .pmu = pmu};
    struct pmu_cpu *pmu_cpu = table_get(&planner->pmu_cpus_by_key, &wanted.key, sizeof(wanted.key));

    if (!pmu_cpu) {
        pmu_cpu = pool_new(&planner->scratch, struct pmu_cpu);
        *pmu_cpu = wanted;
        table_put(&planner->scratch, &planner->pmu_cpus_by_key, &pmu_cpu->key, sizeof(pmu_cpu->key),
                  pmu_cpu);
        list_add(&planner->scratch, &planner->pmu_cpus, pmu_cpu);
    }
    return pmu_cpu;
}

static void add_to_cpus(struct planner *planner, struct member *member, const cpu_map *cpus)
{
    const void *key[] = {member, cpus};

    if (!table_add(&planner->scratch, &planner->visited, key, sizeof(key)))
        return;
    list_each (event_cpu, cpus)
        list_add(&planner->scratch,
                 &pmu_cpu_for(planner, member->pmu, *event_cpu)->members[member->per_cgroup],
                 member);
    if (member->leader)
        add_to_cpus(planner, member->leader, cpus);
}

static int by_order(const void *a, const void *b)
{
    return THREE_WAY((*(struct member *const *)a)->order, (*(struct member *const *)b)->order);
}

/* Sites with the same members and limit are one kind of CPU, and are packed once. */
static layout_list layout_for(struct planner *planner, const struct pmu_cpu *pmu_cpu,
                              member_list *members)
{
    const struct fit_test *fit_test = &planner->request->fit_test;
    uint64_t key[2] = {fit_test->limit(fit_test->state, pmu_cpu->pmu, pmu_cpu->event_cpu.cpu)};
    size_t kept = 0;
    layout_list *known;

    if (!members->count)
        return (layout_list){0};
    list_sort(members, by_order);
    list_each (member, members)
        if (!kept || members->at[kept - 1] != *member)
            members->at[kept++] = *member;
    members->count = kept;
    key[1] = hash_bytes(0, members->at, kept * sizeof(*members->at));
    if (!(known = table_get(&planner->layouts, key, sizeof(key)))) {
        known = pool_new(&planner->scratch, layout_list);
        *known =
            pack(&planner->plan->pool, members, fit_test, pmu_cpu->event_cpu.cpu, (unsigned)key[0]);
        /* A CPU that can open nothing says nothing of the others. */
        if (pmu_cpu->pmu->unlimited ||
            fit_test->fits(fit_test->state, &(member_list){members->at, 1, 0},
                           pmu_cpu->event_cpu.cpu) != -ENODEV)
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

static bool is_pinned(const struct group_layout *layout)
{
    return layout->members.at[0]->key.encoding.flags & ENCODING_PINNED;
}

static size_t count_rotating(const layout_list *layouts)
{
    size_t count = 0;

    list_each (layout, layouts)
        count += !is_pinned(layout);
    return count;
}

/* Groups that fit side by side all run all the time. Otherwise the kernel rotates them. */
static void share_time(struct planner *planner, struct pmu_cpu *pmu_cpu, unsigned depth)
{
    const struct fit_test *fit_test = &planner->request->fit_test;
    const layout_list *own = &pmu_cpu->layouts[SYSTEM_WIDE],
                      *cgroup = &pmu_cpu->layouts[PER_CGROUP];
    member_list together = {0};

    pmu_cpu->competing_groups = pmu_cpu->rotation_length =
        pmu_cpu->pmu->unlimited
            ? 1
            : (unsigned)MAX(count_rotating(own) + count_rotating(cgroup) * depth, 1);
    if (pmu_cpu->competing_groups == 1 || own->count > 1 || cgroup->count != 1)
        return;
    list_each (member, &pmu_cpu->members[SYSTEM_WIDE])
        list_add(&planner->scratch, &together, *member);
    for (unsigned i = 0; i < depth; i++)
        list_each (member, &pmu_cpu->members[PER_CGROUP])
            list_add(&planner->scratch, &together, *member);
    members_sort(&together);
    if (together.count <= pmu_cpu->pmu->group_max &&
        fit_test->fits(fit_test->state, &together, pmu_cpu->event_cpu.cpu) == 0)
        pmu_cpu->rotation_length = 1;
}

/*
 * Starting a group makes the kernel stop every other event on its CPU for a moment, and that is a
 * hypervisor call each. Their counts are the same anywhere, so a long list goes on to other CPUs.
 */
static struct event_cpu cpu_for(const struct planner *planner, const struct pmu_cpu *pmu_cpu,
                                size_t group)
{
    const struct event_set *events = planner->request->events;
    size_t round = group / HYPERVISOR_GROUPS_PER_CPU;

    if (!pmu_cpu->pmu->any_cpu || !round || !events->cpus.count)
        return pmu_cpu->event_cpu;
    return (struct event_cpu){pmu_cpu->event_cpu.instance_cpu,
                              events->cpus.at[round % events->cpus.count]};
}

static void add_groups(struct planner *planner, const struct cgroup *cgroup)
{
    list_each (pmu_cpu, &planner->pmu_cpus) {
        const layout_list *layouts = &(*pmu_cpu)->layouts[cgroup ? PER_CGROUP : SYSTEM_WIDE];

        for (size_t i = 0; i < layouts->count; i++)
            list_add(&planner->plan->pool, &planner->plan->groups,
                     {&layouts->at[i], cpu_for(planner, *pmu_cpu, i), cgroup,
                      (*pmu_cpu)->competing_groups,
                      is_pinned(&layouts->at[i]) ? 1 : (*pmu_cpu)->rotation_length});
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
        list_each (evsel, &(*event)->evsels)
            if (plan->admissions[evsel->index].member)
                add_to_cpus(&planner, plan->admissions[evsel->index].member, evsel->cpus);
    list_each (each, &planner.pmu_cpus) {
        struct pmu_cpu *pmu_cpu = *each;

        for (int scope = 0; scope < SCOPES; scope++)
            pmu_cpu->layouts[scope] = layout_for(&planner, pmu_cpu, &pmu_cpu->members[scope]);
        plan->descriptors += pmu_cpu->members[SYSTEM_WIDE].count;
        plan->descriptors_per_cgroup += pmu_cpu->members[PER_CGROUP].count;
    }
    admit_cgroups(&planner);
    depth = cgroup_depth(&planner);
    list_each (pmu_cpu, &planner.pmu_cpus)
        share_time(&planner, *pmu_cpu, depth);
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
