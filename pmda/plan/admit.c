/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/admit.h"

#include <errno.h>
#include <string.h>

#include "common/hash.h"
#include "event/spellings.h"
#include "plan/capacity.h"

struct admitter {
    struct plan *plan;
    const struct plan_request *request;
    struct pool *scratch;
    struct table members[TARGET_KINDS]; /* by key */
    member_list all_members;
    struct table admitted; /* the pairs of member and CPU map that have descriptors */
    size_t descriptors;
    struct table spellings;
};

bool open_error_is_transient(int error)
{
    static const int transient[] = {EAGAIN, EBUSY, EINTR, EMFILE, ENFILE, ENODEV, ENOMEM, ETIME};

    for (size_t i = 0; i < COUNT_OF(transient); i++)
        if (error == transient[i])
            return true;
    return false;
}

static struct admission *admission_of(struct admitter *admitter, const struct evsel *evsel)
{
    return &admitter->plan->admissions[evsel->index];
}

static struct member member_for(struct admitter *admitter, const struct event *event,
                                const struct evsel *evsel)
{
    struct member member = {
        .key = {.pmu = evsel->pmu->id, .encoding = spellings_choose(&admitter->spellings, evsel)},
        .target = admitter->request->uses_bpf ? TARGET_SYSTEM : event->target,
        .pmu = evsel->pmu,
        .counter_class = evsel->counter_class,
        .name = event->name,
        .time_stops_in_guests = evsel->time_stops_in_guests};

    if (admission_of(admitter, evsel)->guests_are_inverted)
        member.key.encoding.flags ^= EXCLUDE_GUEST;
    return member;
}

static struct member leader_for(struct member pseudo)
{
    pseudo.key =
        (struct member_key){.pmu = pseudo.key.pmu, .encoding = slots_for(&pseudo.key.encoding)};
    pseudo.counter_class = COUNTER_FIXED;
    pseudo.name = "slots";
    pseudo.must_lead = true;
    return pseudo;
}

static void add_to_trial(struct pool *pool, member_list *trial, struct member member)
{
    struct member *copy;

    if (member.counter_class == COUNTER_PSEUDO)
        add_to_trial(pool, trial, leader_for(member));
    list_each (earlier, trial) {
        if (memcmp(&(*earlier)->key, &member.key, sizeof(member.key)) == 0) {
            (*earlier)->must_lead |= member.must_lead;
            return;
        }
    }
    copy = pool_new(pool, struct member);
    *copy = member;
    copy->position = trial->count;
    list_add(pool, trial, copy);
}

/* Returns an errno if the kernel refuses the trial for good, else 0. */
static int try_opening(struct admitter *admitter, member_list *trial, const struct evsel *evsel)
{
    const struct fit_test *fit_test = &admitter->request->fit_test;
    int error;

    if (!evsel->cpus->count)
        return 0;
    members_sort(trial);
    error = -fit_test->fits(fit_test->state, trial, evsel->cpus->at[0].cpu);
    return open_error_is_transient(error) ? 0 : error;
}

static int try_evsel(struct admitter *admitter, const struct event *event,
                     const struct evsel *evsel)
{
    member_list trial = {0};

    add_to_trial(admitter->scratch, &trial, member_for(admitter, event, evsel));
    return try_opening(admitter, &trial, evsel);
}

/*
 * Some PMUs take no exclude bit, and Apple's needs EXCLUDE_GUEST. As perf does, the planner tries
 * that bit the other way unless the user chose it.
 */
static bool may_be_about_guests(const struct evsel *evsel, int error)
{
    if (evsel->guests_are_chosen || evsel->time_stops_in_guests || !pmu_has(evsel->pmu, PMU_CORE))
        return false;
    return error == (evsel->encoding.flags & EXCLUDE_GUEST ? EINVAL : EOPNOTSUPP);
}

static void try_alone(struct admitter *admitter, const struct event *event,
                      const struct evsel *evsel)
{
    struct admission *admission = admission_of(admitter, evsel);
    int error = try_evsel(admitter, event, evsel);

    if (may_be_about_guests(evsel, error)) {
        admission->guests_are_inverted = true;
        error = try_evsel(admitter, event, evsel);
    }
    if (error)
        *admission = (struct admission){.result = REFUSED_BY_KERNEL, .error = error};
}

/* An event that cannot count gets no trial open, which might disturb the PMU's other users. */
static void refuse_impossible(struct admitter *admitter, const event_list *events)
{
    list_each (event, events)
        list_each (evsel, &(*event)->evsels)
            if (evsel->pmu->fault)
                admission_of(admitter, evsel)->result = REFUSED_FAULTY_DRIVER;
            else if (target_needs_bpf((*event)->target) && !admitter->request->uses_bpf)
                admission_of(admitter, evsel)->result = REFUSED_WITHOUT_BPF;
}

static int try_whole(struct admitter *admitter, const event_list *explicit_group,
                     const struct evsel *on)
{
    member_list trial = {0};

    list_each (event, explicit_group)
        list_each (evsel, &(*event)->evsels)
            if (evsel->pmu == on->pmu && trial.count <= on->pmu->group_max)
                add_to_trial(admitter->scratch, &trial, member_for(admitter, *event, evsel));
    if (trial.count + pmu_needs_software_sibling(on->pmu) > on->pmu->group_max)
        return E2BIG;
    return try_opening(admitter, &trial, on);
}

/* The whole group is tried first, since POWER9 opens L2 and L3 events only beside one on PMC4. */
static void try_explicit_group_on(struct admitter *admitter, const event_list *explicit_group,
                                  const struct evsel *on)
{
    struct admission refusal = {.result = REFUSED_GROUP_SIZE};

    if (!try_whole(admitter, explicit_group, on))
        return;
    list_each (event, explicit_group) {
        list_each (evsel, &(*event)->evsels) {
            if (evsel->pmu != on->pmu)
                continue;
            try_alone(admitter, *event, evsel);
            if (admission_of(admitter, evsel)->result == REFUSED_BY_KERNEL)
                refusal = (struct admission){.result = REFUSED_SIBLING,
                                             .error = admission_of(admitter, evsel)->error};
        }
    }
    /* try_alone() may have inverted EXCLUDE_GUEST, so that the group now opens. */
    if (!refusal.error)
        refusal.error = try_whole(admitter, explicit_group, on);
    if (!refusal.error)
        return;
    list_each (event, explicit_group)
        list_each (evsel, &(*event)->evsels)
            if (evsel->pmu == on->pmu && admission_of(admitter, evsel)->result == ADMITTED)
                *admission_of(admitter, evsel) = refusal;
}

static void try_explicit_group(struct admitter *admitter, const event_list *explicit_group)
{
    struct table tried = {0};

    refuse_impossible(admitter, explicit_group);
    list_each (event, explicit_group)
        list_each (evsel, &(*event)->evsels)
            if (!evsel->pmu->fault &&
                table_add(admitter->scratch, &tried, &evsel->pmu->id, sizeof(evsel->pmu->id)))
                try_explicit_group_on(admitter, explicit_group, evsel);
}

/* A member that is already open on the same CPUs takes no more descriptors. */
static size_t descriptors_for(struct admitter *admitter, struct member member, const cpu_map *cpus,
                              struct table *counted, unsigned explicit_group)
{
    const uint64_t key[] = {hash_bytes(0, &member.key, sizeof(member.key)), (uintptr_t)cpus};
    const struct member *known =
        table_get(&admitter->members[member.target], &member.key, sizeof(member.key));
    size_t leader =
        member.counter_class == COUNTER_PSEUDO
            ? descriptors_for(admitter, leader_for(member), cpus, counted, explicit_group)
            : 0;
    bool copied = explicit_group && known && known->explicit_group;
    /* At worst the member has a group to itself. */
    size_t each = 1 + pmu_needs_software_sibling(member.pmu);

    if (!copied && table_get(&admitter->admitted, key, sizeof(key)))
        return leader;
    if (!table_add(admitter->scratch, counted, key, sizeof(key)))
        return leader;
    return leader + each * cpus->count;
}

/* Cgroups get whatever descriptors are left afterwards, so their events are not counted here. */
static size_t descriptors_for_all(struct admitter *admitter, const event_list *events,
                                  struct table *counted)
{
    size_t total = 0;

    list_each (event, events)
        list_each (evsel, &(*event)->evsels)
            if (member_for(admitter, *event, evsel).target == TARGET_SYSTEM &&
                admission_of(admitter, evsel)->result == ADMITTED)
                total += descriptors_for(admitter, member_for(admitter, *event, evsel), evsel->cpus,
                                         counted, (*event)->explicit_group);
    return total;
}

static bool is_in_another_group(const struct member *member, unsigned explicit_group)
{
    return explicit_group && member->explicit_group && member->explicit_group != explicit_group;
}

static struct member *add_member(struct admitter *admitter, struct member wanted,
                                 unsigned explicit_group)
{
    struct table *members = &admitter->members[wanted.target];
    struct member *first = table_get(members, &wanted.key, sizeof(wanted.key));
    struct member *member = first && explicit_group ? first->last_copy : first;

    if (!member || is_in_another_group(member, explicit_group)) {
        wanted.key.copy = member ? member->key.copy + 1 : 0;
        wanted.position = admitter->all_members.count;
        member = pool_new(&admitter->plan->pool, struct member);
        list_add(admitter->scratch, &admitter->all_members, member);
        *member = wanted;
        member->first_copy = first ?: member;
        member->first_copy->last_copy = member;
        table_put(admitter->scratch, members, &member->key, sizeof(member->key), member);
    }
    member->must_lead |= wanted.must_lead;
    if (member->counter_class == COUNTER_PSEUDO && (explicit_group || !member->leader))
        member->leader = add_member(admitter, leader_for(wanted), explicit_group);
    if (explicit_group)
        member->explicit_group = explicit_group;
    return member;
}

/* An event that needs no counter gets no trial open, which is a slow call on some PMUs. */
static void try_each(struct admitter *admitter, const event_list *events)
{
    bool refused = false;

    refuse_impossible(admitter, events);
    list_each (event, events) {
        list_each (evsel, &(*event)->evsels) {
            if (!pmu_has(evsel->pmu, PMU_UNLIMITED) && !evsel->pmu->fault)
                try_alone(admitter, *event, evsel);
            refused |= admission_of(admitter, evsel)->result != ADMITTED;
        }
    }
    if (!refused)
        return;
    list_each (event, events)
        list_each (evsel, &(*event)->evsels)
            if ((*event)->formula && admission_of(admitter, evsel)->result == ADMITTED)
                admission_of(admitter, evsel)->result = REFUSED_WITH_FORMULA;
}

/*
 * Takes one event, one explicit group or the events of one formula, on all their CPUs or none: a
 * partial count would mislead.
 */
static void admit(struct admitter *admitter, const event_list *events)
{
    struct table counted = {0};
    size_t needed;
    bool within_limit;

    if (events->at[0]->explicit_group)
        try_explicit_group(admitter, events);
    else
        try_each(admitter, events);
    needed = descriptors_for_all(admitter, events, &counted);
    within_limit = admitter->descriptors + needed <= admitter->request->max_descriptors;
    if (within_limit) {
        admitter->descriptors += needed;
        descriptors_for_all(admitter, events, &admitter->admitted);
    } else {
        admitter->plan->descriptors_wanted += needed;
    }
    list_each (event, events) {
        list_each (evsel, &(*event)->evsels) {
            struct admission *admission = admission_of(admitter, evsel);

            if (admission->result != ADMITTED)
                continue;
            if (within_limit)
                admission->member = add_member(admitter, member_for(admitter, *event, evsel),
                                               (*event)->explicit_group);
            else
                *admission = (struct admission){.result = REFUSED_NO_DESCRIPTORS, .error = EMFILE};
        }
    }
}

static bool go_together(const struct event *a, const struct event *b)
{
    return (a->explicit_group && a->explicit_group == b->explicit_group) ||
           (a->formula && a->formula == b->formula);
}

struct admitted admit_events(struct plan *plan, const struct plan_request *request,
                             struct pool *scratch)
{
    struct admitter admitter = {.plan = plan, .request = request, .scratch = scratch};
    const event_list *all = &request->events->events;

    plan->admissions =
        pool_alloc(&plan->pool, request->events->evsel_count, sizeof(*plan->admissions));
    admitter.spellings = spellings_find(scratch, all);
    for (size_t i = 0, count; i < all->count; i += count) {
        count = 1;
        while (i + count < all->count && go_together(all->at[i], all->at[i + count]))
            count++;
        admit(&admitter, &(event_list){all->at + i, count, 0});
    }
    return (struct admitted){admitter.all_members, request->max_descriptors - admitter.descriptors};
}
