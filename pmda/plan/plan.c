/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/plan.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <string.h>

#include "common/hash.h"
#include "common/text.h"
#include "common/trace.h"
#include "plan/admit.h"
#include "plan/pack.h"
#include "plan/targets.h"
#include "plan/weak.h"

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
    /* After pack_cgroups(), TARGET_CGROUP has those of the cgroup with the most groups. */
    member_list members[TARGET_KINDS];
    struct packing packings[TARGET_KINDS];
    struct packing *cgroup_packings; /* in step with the planner's sets of sections */
    struct capacity capacity;
    unsigned competing_groups;
    double duty_cycle;
};

struct planner {
    struct plan *plan;
    const struct plan_request *request;
    struct pool scratch;
    LIST(struct pmu_cpu *) pmu_cpus;
    struct table pmu_cpus_by_key, visited, packings;
    struct table weak_members; /* by PMU */
    struct table splits;       /* the weak groups that are in the plan's list */
    unsigned running_at_once[TARGET_KINDS];
    LIST(section_set) section_sets; /* that some cgroup has; each set is packed once */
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

static void sort_members(member_list *members)
{
    size_t kept = 0;

    list_sort(members, by_position);
    list_each (member, members)
        if (!kept || members->at[kept - 1] != *member)
            members->at[kept++] = *member;
    members->count = kept;
}

static void find_capacity(struct planner *planner, struct pmu_cpu *pmu_cpu)
{
    const struct fit_test *fit_test = &planner->request->fit_test;
    struct capacity *capacity = &pmu_cpu->capacity;
    int cpu = pmu_cpu->event_cpu.cpu;

    *capacity =
        (struct capacity){.scratch = &planner->scratch,
                          .fit_test = fit_test,
                          .pmu = pmu_cpu->pmu,
                          .cpu = cpu,
                          .limit = fit_test->counter_limit(fit_test->state, pmu_cpu->pmu, cpu)};
    if (idset_has(&planner->request->watchdog_cpus, (uint64_t)cpu))
        capacity_hold_watchdog(capacity);
    list_each (member, &pmu_cpu->members[TARGET_SYSTEM])
        capacity_hold_if_pinned(capacity, *member);
}

/* Without a sibling the kernel would read from the wrong die; see pmu_needs_software_sibling(). */
static void add_software_siblings(struct pool *pool, struct packing *packing)
{
    list_each (layout, &packing->layouts) {
        const struct member *leader = layout->members.at[0];
        struct member *dummy = pool_new(pool, struct member);

        *dummy = (struct member){
            .key = {.pmu = leader->key.pmu,
                    .copy = (uint32_t)(layout - packing->layouts.at),
                    .encoding = {.type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_DUMMY}}},
            .target = leader->target,
            .pmu = leader->pmu,
            .counter_class = COUNTER_NONE,
            .name = "dummy"};
        list_add(pool, &layout->members, dummy);
        layout->uses[COUNTER_NONE]++;
    }
}

static void note_split(struct planner *planner, const struct weak_group *group,
                       const struct capacity *capacity)
{
    struct plan *plan = planner->plan;
    struct split *split;

    trace(TRACE_PLAN, "%s is split on %s, cpu%d", group->name, capacity->pmu->name, capacity->cpu);
    if (group->is_inner || !table_add(&planner->scratch, &planner->splits, &group, sizeof(group)))
        return;
    split = pool_new(&plan->pool, struct split);
    *split = (struct split){group, capacity->pmu, capacity->limit || capacity->held.count};
    list_add(&plan->pool, &plan->splits, split);
    list_each (event, &group->events)
        list_each (evsel, &(*event)->evsels)
            if (!plan->admissions[evsel->index].split)
                plan->admissions[evsel->index].split = split;
}

/* As when the CPU is going offline. */
static bool opens_nothing(const struct capacity *capacity, const member_list *members)
{
    const struct fit_test *fit_test = capacity->fit_test;
    const member_list first = {members->at, 1, 0};

    return !pmu_has(capacity->pmu, PMU_UNLIMITED) &&
           fit_test->fits(fit_test->state, &first, capacity->cpu) == -ENODEV;
}

/* CPUs with the same members and capacity are packed once. */
static struct packing packing_for(struct planner *planner, struct pmu_cpu *pmu_cpu,
                                  const member_list *members)
{
    struct capacity *capacity = &pmu_cpu->capacity;
    uint64_t key[2] = {capacity->limit};
    const weak_members_list *weak;
    struct packing *known;

    if (!members->count)
        return (struct packing){0};
    key[1] = hash_bytes(0, members->at, members->count * sizeof(*members->at));
    list_each (held, &capacity->held)
        key[1] = hash_bytes(key[1], &(*held)->key, sizeof((*held)->key));
    if ((known = table_get(&planner->packings, key, sizeof(key))))
        return *known;
    known = pool_new(&planner->scratch, struct packing);
    weak = table_get(&planner->weak_members, &pmu_cpu->pmu->id, sizeof(pmu_cpu->pmu->id));
    *known = pack(&planner->plan->pool, members, weak ?: &(weak_members_list){0}, capacity);
    list_each (group, &known->split)
        note_split(planner, *group, capacity);
    if (pmu_needs_software_sibling(pmu_cpu->pmu))
        add_software_siblings(&planner->plan->pool, known);
    /* A CPU that can open nothing got a poor packing, which others must not share. */
    if (!opens_nothing(capacity, members))
        table_put_copy(&planner->scratch, &planner->packings, key, sizeof(key), known);
    return *known;
}

static size_t descriptors_of(const struct packing *packing, enum target_kind kind)
{
    size_t descriptors = 0;

    list_each (layout, &packing->layouts)
        descriptors += group_layout_descriptors(layout, kind);
    return descriptors;
}

static void pack_cgroups(struct planner *planner, struct pmu_cpu *pmu_cpu)
{
    const member_list all = pmu_cpu->members[TARGET_CGROUP];

    pmu_cpu->cgroup_packings =
        pool_alloc(&planner->scratch, planner->section_sets.count, sizeof(struct packing));
    for (size_t i = 0; i < planner->section_sets.count; i++) {
        member_list members = {0};

        list_each (member, &all)
            if ((*member)->sections[TARGET_CGROUP] & planner->section_sets.at[i])
                list_add(&planner->scratch, &members, *member);
        pmu_cpu->cgroup_packings[i] = packing_for(planner, pmu_cpu, &members);
        if (pmu_cpu->cgroup_packings[i].rotating >= pmu_cpu->packings[TARGET_CGROUP].rotating) {
            pmu_cpu->packings[TARGET_CGROUP] = pmu_cpu->cgroup_packings[i];
            pmu_cpu->members[TARGET_CGROUP] = members;
        }
    }
}

static void pack_cpu(struct planner *planner, struct pmu_cpu *pmu_cpu)
{
    for (int kind = 0; kind < TARGET_KINDS; kind++)
        sort_members(&pmu_cpu->members[kind]);
    find_capacity(planner, pmu_cpu);
    pmu_cpu->packings[TARGET_SYSTEM] =
        packing_for(planner, pmu_cpu, &pmu_cpu->members[TARGET_SYSTEM]);
    planner->plan->descriptors += descriptors_of(&pmu_cpu->packings[TARGET_SYSTEM], TARGET_SYSTEM);
    pack_cgroups(planner, pmu_cpu);
}

/* Adds the set if it is new. */
static size_t index_of_sections(struct planner *planner, section_set sections)
{
    list_each (known, &planner->section_sets)
        if (*known == sections)
            return (size_t)(known - planner->section_sets.at);
    list_add(&planner->scratch, &planner->section_sets, sections);
    return planner->section_sets.count - 1;
}

static size_t descriptors_for(void *state, section_set sections)
{
    struct planner *planner = state;
    size_t index = index_of_sections(planner, sections), descriptors = 0;

    list_each (pmu_cpu, &planner->pmu_cpus)
        descriptors += descriptors_of(&(*pmu_cpu)->cgroup_packings[index], TARGET_CGROUP);
    return descriptors;
}

/* A pseudo event's leader must be opened for a cgroup too, but need not be attributed. */
static void add_evsel(struct planner *planner, const struct event *event, const struct evsel *evsel)
{
    struct plan *plan = planner->plan;
    struct admission *admission = &plan->admissions[evsel->index];
    struct member *member = admission->member;

    if (!member)
        return;
    if (event->target != TARGET_SYSTEM && !member->is_column) {
        if (plan->uses_bpf && plan->columns.count == ATTRIBUTED_MAX) {
            *admission = (struct admission){.result = REFUSED_NO_COLUMN, .error = E2BIG};
            return;
        }
        member->is_column = true;
        list_add(&plan->pool, &plan->columns, member);
    }
    if (event->target != TARGET_SYSTEM)
        member->sections[event->target] |= event->sections;
    if (member->leader && !plan->uses_bpf)
        member->leader->sections[event->target] |= member->sections[event->target];
    add_to_cpus(planner, member, evsel->cpus);
}

/* Whether all the groups that can be active at once would even fit in one. */
static bool fit_side_by_side(struct planner *planner, struct pmu_cpu *pmu_cpu)
{
    member_list together = {0};

    for (int kind = 0; kind < TARGET_KINDS; kind++) {
        /* The packer has found that they do not. */
        if (pmu_cpu->packings[kind].rotating > 1 && planner->running_at_once[kind])
            return false;
        for (unsigned i = 0; i < planner->running_at_once[kind]; i++)
            list_each (member, &pmu_cpu->members[kind])
                if (!member_is_pinned(*member))
                    list_add(&planner->scratch, &together, *member);
    }
    return capacity_fits(&pmu_cpu->capacity, &together);
}

/* A packing's groups are known to fit beside each other, but not beside another target's. */
static void estimate_rotation(struct planner *planner, struct pmu_cpu *pmu_cpu)
{
    unsigned competing = 0, at_once = 1;

    for (int kind = 0; kind < TARGET_KINDS; kind++)
        competing += pmu_cpu->packings[kind].rotating * planner->running_at_once[kind];
    if (competing <= 1 || pmu_has(pmu_cpu->pmu, PMU_UNLIMITED)) {
        pmu_cpu->competing_groups = 1;
        pmu_cpu->duty_cycle = 1;
        return;
    }
    for (int kind = 0; kind < TARGET_KINDS; kind++)
        if (planner->running_at_once[kind] && pmu_cpu->packings[kind].rotating == competing)
            at_once = pmu_cpu->packings[kind].at_once;
    pmu_cpu->competing_groups = competing;
    pmu_cpu->duty_cycle = fit_side_by_side(planner, pmu_cpu) ? 1 : (double)at_once / competing;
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

    trace(TRACE_PLAN, "%s on cpu%d for %s runs %.0f%% of the time: %s", members->at[0]->pmu->name,
          planned->event_cpu.cpu, planned->target->name, 100 * planned->duty_cycle,
          members_format(&scratch, members));
    pool_free(&scratch);
}

static void add_groups(struct planner *planner, const struct target *target)
{
    struct plan *plan = planner->plan;
    size_t index = target->kind == TARGET_CGROUP ? index_of_sections(planner, target->sections) : 0;

    list_each (each, &planner->pmu_cpus) {
        const struct pmu_cpu *pmu_cpu = *each;
        const struct packing *packing = target->kind == TARGET_CGROUP
                                            ? &pmu_cpu->cgroup_packings[index]
                                            : &pmu_cpu->packings[TARGET_SYSTEM];

        list_each (layout, &packing->layouts) {
            list_add(
                &plan->pool, &plan->groups,
                {.layout = layout,
                 .event_cpu = cpu_for(planner, pmu_cpu, (size_t)(layout - packing->layouts.at)),
                 .target = target,
                 .competing_groups = pmu_cpu->competing_groups,
                 .duty_cycle = member_is_pinned(layout->members.at[0]) ? 1 : pmu_cpu->duty_cycle,
                 .side_by_side = packing->side_by_side});
            trace_group(list_last(&plan->groups));
        }
    }
}

struct plan *plan_make(const struct plan_request *request)
{
    struct pool first = {0};
    struct plan *plan = pool_new(&first, struct plan);
    struct planner planner = {.plan = plan, .request = request};
    struct admitted admitted;

    plan->pool = first;
    plan->uses_bpf = request->uses_bpf;
    admitted = admit_events(plan, request, &planner.scratch);
    planner.weak_members = weak_groups_form(plan, request, &planner.scratch, admitted);
    list_each (event, &request->events->events)
        list_each (evsel, &(*event)->evsels)
            add_evsel(&planner, *event, evsel);
    targets_copy(plan, request);
    for (size_t i = 0; i < plan->targets[TARGET_CGROUP].count; i++)
        index_of_sections(&planner, plan->targets[TARGET_CGROUP].at[i].sections);
    list_each (pmu_cpu, &planner.pmu_cpus)
        pack_cpu(&planner, *pmu_cpu);
    plan->descriptors_wanted += plan->descriptors;
    targets_fit_descriptors(plan, request, descriptors_for, &planner);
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

bool group_layout_runs_in_pause(const struct group_layout *layout)
{
    bool has_column = false;

    list_each (member, &layout->members)
        has_column |= (*member)->is_column;
    return has_column && layout->uses[COUNTER_NONE] == layout->members.count;
}

const struct member *plan_column(const struct plan *plan, const struct member_key *key)
{
    list_each (member, &plan->columns)
        if (memcmp(&(*member)->key, key, sizeof(*key)) == 0)
            return *member;
    return NULL;
}

const char *members_format(struct pool *pool, const member_list *members)
{
    text_list names = {0};

    list_each (member, members)
        list_add(pool, &names, (*member)->name);
    return text_join(pool, &names, " ", NAMES_SHOWN);
}
