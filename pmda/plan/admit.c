/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/admit.h"

#include <errno.h>
#include <string.h>

#include "common/hash.h"
#include "plan/pack.h"

struct admitter {
    struct plan *plan;
    const struct plan_request *request;
    struct pool *scratch;
    struct table members[TARGET_KINDS]; /* by key */
    size_t member_count;
    struct table admitted; /* the pairs of member and CPU map that have descriptors */
    size_t descriptors;
};

bool open_error_is_transient(int error)
{
    static const int transient[] = {EAGAIN, EBUSY, EINTR, EMFILE, ENFILE, ENODEV, ENOMEM, ETIME};

    for (size_t i = 0; i < COUNT_OF(transient); i++)
        if (error == transient[i])
            return true;
    return false;
}

static struct member member_for(const struct event *event, const struct evsel *evsel)
{
    return (struct member){.key = {.pmu = evsel->pmu->id, .encoding = evsel->encoding},
                           .target = event->target,
                           .pmu = evsel->pmu,
                           .counter_class = evsel->counter_class,
                           .name = event->name};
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

static struct admission *admission_of(struct admitter *admitter, const struct evsel *evsel)
{
    return &admitter->plan->admissions[evsel->index];
}

/* An event that needs no counter gets no trial open, which would be a slow call on some PMUs. */
static void try_alone(struct admitter *admitter, const struct event *event,
                      const struct evsel *evsel)
{
    member_list trial = {0};
    int error;

    if (pmu_has(evsel->pmu, PMU_UNLIMITED) && !event->explicit_group)
        return;
    add_to_trial(admitter->scratch, &trial, member_for(event, evsel));
    if ((error = try_opening(admitter, &trial, evsel)))
        *admission_of(admitter, evsel) =
            (struct admission){.result = REFUSED_BY_KERNEL, .error = error};
}

static void try_explicit_group_on(struct admitter *admitter, const event_list *explicit_group,
                                  const struct evsel *on)
{
    struct admission admission = {ADMITTED, 0, NULL};
    member_list trial = {0};

    list_each (event, explicit_group) {
        list_each (evsel, &(*event)->evsels) {
            if (evsel->pmu != on->pmu || trial.count > on->pmu->group_max)
                continue;
            add_to_trial(admitter->scratch, &trial, member_for(*event, evsel));
            if (admission_of(admitter, evsel)->result == REFUSED_BY_KERNEL)
                admission =
                    (struct admission){REFUSED_SIBLING, admission_of(admitter, evsel)->error, NULL};
        }
    }
    if (!admission.error)
        admission.error =
            trial.count > on->pmu->group_max ? E2BIG : try_opening(admitter, &trial, on);
    if (admission.error && admission.result == ADMITTED)
        admission.result = REFUSED_GROUP_SIZE;
    list_each (event, explicit_group)
        list_each (evsel, &(*event)->evsels)
            if (evsel->pmu == on->pmu && admission_of(admitter, evsel)->result == ADMITTED)
                *admission_of(admitter, evsel) = admission;
}

static void try_explicit_group(struct admitter *admitter, const event_list *explicit_group)
{
    struct table tried = {0};

    list_each (event, explicit_group)
        list_each (evsel, &(*event)->evsels)
            if (table_add(admitter->scratch, &tried, &evsel->pmu->id, sizeof(evsel->pmu->id)))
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

    if (!copied && table_get(&admitter->admitted, key, sizeof(key)))
        return leader;
    return leader + (table_add(admitter->scratch, counted, key, sizeof(key)) ? cpus->count : 0);
}

/* Cgroups get whatever descriptors are left afterwards, so their events are not counted here. */
static size_t descriptors_for_all(struct admitter *admitter, const event_list *events,
                                  struct table *counted)
{
    size_t total = 0;

    list_each (event, events)
        list_each (evsel, &(*event)->evsels)
            if ((*event)->target == TARGET_SYSTEM &&
                admission_of(admitter, evsel)->result == ADMITTED)
                total += descriptors_for(admitter, member_for(*event, evsel), evsel->cpus, counted,
                                         (*event)->explicit_group);
    return total;
}

static struct member *add_member(struct admitter *admitter, struct member wanted,
                                 unsigned explicit_group)
{
    struct table *members = &admitter->members[wanted.target];
    struct member *first = table_get(members, &wanted.key, sizeof(wanted.key));
    struct member *member = first && explicit_group ? first->last_copy : first;

    if (!member ||
        (explicit_group && member->explicit_group && member->explicit_group != explicit_group)) {
        wanted.key.copy = member ? member->key.copy + 1 : 0;
        wanted.position = admitter->member_count++;
        member = pool_new(&admitter->plan->pool, struct member);
        *member = wanted;
        (first ?: member)->last_copy = member;
        table_put(admitter->scratch, members, &member->key, sizeof(member->key), member);
    }
    member->must_lead |= wanted.must_lead;
    if (member->counter_class == COUNTER_PSEUDO && (explicit_group || !member->leader))
        member->leader = add_member(admitter, leader_for(wanted), explicit_group);
    if (explicit_group)
        member->explicit_group = explicit_group;
    return member;
}

/* Takes one event or one explicit group, on all its CPUs or none: a partial count would mislead. */
static void admit(struct admitter *admitter, const event_list *events)
{
    struct table counted = {0};
    size_t needed;
    bool within_limit;

    list_each (event, events)
        list_each (evsel, &(*event)->evsels)
            try_alone(admitter, *event, evsel);
    if (events->at[0]->explicit_group)
        try_explicit_group(admitter, events);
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
                admission->member =
                    add_member(admitter, member_for(*event, evsel), (*event)->explicit_group);
            else
                *admission = (struct admission){.result = REFUSED_NO_DESCRIPTORS, .error = EMFILE};
        }
    }
}

void admit_events(struct plan *plan, const struct plan_request *request, struct pool *scratch)
{
    struct admitter admitter = {.plan = plan, .request = request, .scratch = scratch};
    const event_list *all = &request->events->events;

    plan->admissions =
        pool_alloc(&plan->pool, request->events->evsel_count, sizeof(*plan->admissions));
    for (size_t i = 0, count; i < all->count; i += count) {
        unsigned explicit_group = all->at[i]->explicit_group;

        for (count = 1; explicit_group && i + count < all->count &&
                        all->at[i + count]->explicit_group == explicit_group;)
            count++;
        admit(&admitter, &(event_list){all->at + i, count, 0});
    }
}
