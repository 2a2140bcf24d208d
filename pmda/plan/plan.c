/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/plan.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/hash.h"
#include "common/text.h"
#include "common/trace.h"
#include "plan/admit.h"
#include "plan/pack.h"

enum {
    HYPERVISOR_GROUPS_PER_CPU = 8,
    NAMES_SHOWN = 16
};

/* One PMU on one CPU, and what it is to count there. */
struct pmu_cpu {
    struct {
        unsigned pmu;
        int instance_cpu;
    } key;
    struct event_cpu event_cpu;
    const struct pmu *pmu;
    member_list members[TARGET_KINDS];
    layout_list layouts[TARGET_KINDS];
    unsigned competing_groups, rotation_length;
};

struct planner {
    struct plan *plan;
    const struct plan_request *request;
    struct pool scratch;
    LIST(struct pmu_cpu *) pmu_cpus;
    struct table pmu_cpus_by_key, visited, layouts;
    unsigned running_at_once[TARGET_KINDS];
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
                 &pmu_cpu_for(planner, member->pmu, *event_cpu)->members[member->target], member);
    if (member->leader)
        add_to_cpus(planner, member->leader, cpus);
}

static int by_position(const void *a, const void *b)
{
    return THREE_WAY((*(struct member *const *)a)->position,
                     (*(struct member *const *)b)->position);
}

/* CPUs with the same members and counter limit are packed once. */
static layout_list layout_for(struct planner *planner, const struct pmu_cpu *pmu_cpu,
                              member_list *members)
{
    const struct fit_test *fit_test = &planner->request->fit_test;
    uint64_t key[2] = {
        fit_test->counter_limit(fit_test->state, pmu_cpu->pmu, pmu_cpu->event_cpu.cpu)};
    size_t kept = 0;
    layout_list *known;

    if (!members->count)
        return (layout_list){0};
    list_sort(members, by_position);
    list_each (member, members)
        if (!kept || members->at[kept - 1] != *member)
            members->at[kept++] = *member;
    members->count = kept;
    key[1] = hash_bytes(0, members->at, kept * sizeof(*members->at));
    if (!(known = table_get(&planner->layouts, key, sizeof(key)))) {
        known = pool_new(&planner->scratch, layout_list);
        *known =
            pack(&planner->plan->pool, members, fit_test, pmu_cpu->event_cpu.cpu, (unsigned)key[0]);
        /* A CPU that can open nothing got a poor layout, which others must not share. */
        if (pmu_has(pmu_cpu->pmu, PMU_UNLIMITED) ||
            fit_test->fits(fit_test->state, &(member_list){members->at, 1, 0},
                           pmu_cpu->event_cpu.cpu) != -ENODEV)
            table_put(&planner->scratch, &planner->layouts,
                      pool_slice(&planner->scratch, (const char *)key, sizeof(key)), sizeof(key),
                      known);
    }
    return *known;
}

/* System-wide events have had their descriptors. Cgroups get what is left, each all or nothing. */
static void choose_targets(struct plan *plan, const struct plan_request *request)
{
    size_t system = plan->descriptors_per_target[TARGET_SYSTEM];
    size_t each = plan->descriptors_per_target[TARGET_CGROUP];
    size_t spare = request->max_descriptors - MIN(system, request->max_descriptors);
    size_t wanted = MIN(request->cgroups->count, request->max_cgroups), counted = wanted;

    if (each) {
        wanted = MIN(wanted, request->max_cgroup_descriptors / each);
        counted = MIN(wanted, spare / each);
    }
    list_add(&plan->pool, &plan->targets[TARGET_SYSTEM], system_target);
    plan->targets[TARGET_CGROUP] = (target_list){.at = request->cgroups->at, .count = counted};
    plan->descriptors = system + counted * each;
    plan->descriptors_wanted += system + wanted * each;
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

/* Whether all the groups that can be active at once would even fit in one. */
static bool fit_side_by_side(struct planner *planner, const struct pmu_cpu *pmu_cpu)
{
    const struct fit_test *fit_test = &planner->request->fit_test;
    member_list together = {0};

    for (int kind = 0; kind < TARGET_KINDS; kind++) {
        /* The packer has found that they do not. */
        if (pmu_cpu->layouts[kind].count > 1)
            return false;
        for (unsigned i = 0; i < planner->running_at_once[kind]; i++)
            list_each (member, &pmu_cpu->members[kind])
                list_add(&planner->scratch, &together, *member);
    }
    members_sort(&together);
    return together.count <= pmu_cpu->pmu->group_max &&
           fit_test->fits(fit_test->state, &together, pmu_cpu->event_cpu.cpu) == 0;
}

/* Groups that fit side by side all run all the time. Otherwise the kernel rotates them. */
static void estimate_rotation(struct planner *planner, struct pmu_cpu *pmu_cpu)
{
    size_t competing = 0;

    for (int kind = 0; kind < TARGET_KINDS; kind++)
        competing += count_rotating(&pmu_cpu->layouts[kind]) * planner->running_at_once[kind];
    if (competing <= 1 || pmu_has(pmu_cpu->pmu, PMU_UNLIMITED)) {
        pmu_cpu->competing_groups = pmu_cpu->rotation_length = 1;
        return;
    }
    pmu_cpu->competing_groups = (unsigned)competing;
    pmu_cpu->rotation_length = fit_side_by_side(planner, pmu_cpu) ? 1 : (unsigned)competing;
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

    if (!pmu_has(pmu_cpu->pmu, PMU_ANY_CPU) || !round || !events->cpus.count)
        return pmu_cpu->event_cpu;
    return (struct event_cpu){pmu_cpu->event_cpu.instance_cpu,
                              events->cpus.at[round % events->cpus.count]};
}

static void trace_group(const struct planned_group *planned)
{
    const member_list *members = &planned->layout->members;
    struct pool scratch = {0};

    trace(TRACE_PLAN, "%s on cpu%d for %s runs 1/%u of the time: %s", members->at[0]->pmu->name,
          planned->event_cpu.cpu, planned->target->name, planned->rotation_length,
          members_format(&scratch, members));
    pool_free(&scratch);
}

static void add_groups(struct planner *planner, const struct target *target)
{
    struct plan *plan = planner->plan;

    list_each (each, &planner->pmu_cpus) {
        const struct pmu_cpu *pmu_cpu = *each;
        const layout_list *layouts = &pmu_cpu->layouts[target->kind];

        for (size_t i = 0; i < layouts->count; i++) {
            list_add(
                &plan->pool, &plan->groups,
                {.layout = &layouts->at[i],
                 .event_cpu = cpu_for(planner, pmu_cpu, i),
                 .target = target,
                 .competing_groups = pmu_cpu->competing_groups,
                 .rotation_length = is_pinned(&layouts->at[i]) ? 1 : pmu_cpu->rotation_length});
            trace_group(list_last(&plan->groups));
        }
    }
}

struct plan *plan_make(const struct plan_request *request)
{
    struct pool first = {0};
    struct plan *plan = pool_new(&first, struct plan);
    struct planner planner = {.plan = plan, .request = request};

    plan->pool = first;
    admit_events(plan, request, &planner.scratch);
    list_each (event, &request->events->events)
        list_each (evsel, &(*event)->evsels)
            if (plan->admissions[evsel->index].member)
                add_to_cpus(&planner, plan->admissions[evsel->index].member, evsel->cpus);
    list_each (each, &planner.pmu_cpus) {
        struct pmu_cpu *pmu_cpu = *each;

        for (int kind = 0; kind < TARGET_KINDS; kind++) {
            pmu_cpu->layouts[kind] = layout_for(&planner, pmu_cpu, &pmu_cpu->members[kind]);
            plan->descriptors_per_target[kind] += pmu_cpu->members[kind].count;
        }
    }
    choose_targets(plan, request);
    for (int kind = 0; kind < TARGET_KINDS; kind++)
        planner.running_at_once[kind] = targets_running_at_once(&plan->targets[kind]);
    list_each (pmu_cpu, &planner.pmu_cpus)
        estimate_rotation(&planner, *pmu_cpu);
    for (int kind = 0; kind < TARGET_KINDS; kind++)
        list_each (target, &plan->targets[kind])
            add_groups(&planner, target);
    pool_free(&planner.scratch);
    return plan;
}

void plan_free(struct plan *plan)
{
    if (plan)
        pool_free(&plan->pool);
}

const char *members_format(struct pool *pool, const member_list *members)
{
    text_list names = {0};

    list_each (member, members)
        list_add(pool, &names, (*member)->name);
    return text_join(pool, &names, " ", NAMES_SHOWN);
}
