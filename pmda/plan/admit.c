/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/admit.h"

#include <errno.h>
#include <string.h>

#include "plan/pack.h"

#define IDENTITY_SIZE (sizeof(struct member_key) + sizeof(uint64_t))

struct admission {
    struct plan *plan;
    const struct plan_request *request;
    struct pool *scratch;
    struct table members, paid;
    size_t descriptors;
};

bool error_may_pass(int error)
{
    static const int passing[] = {EAGAIN, EBUSY, EINTR, EMFILE, ENFILE, ENODEV, ENOMEM, ETIME};

    for (size_t i = 0; i < COUNT_OF(passing); i++)
        if (error == passing[i])
            return true;
    return false;
}

static struct member member_for(const struct event *event, const struct source *source)
{
    return (struct member){.key = {.pmu = source->pmu->id, .encoding = source->encoding},
                           .per_cgroup = event->per_cgroup,
                           .pmu = source->pmu,
                           .cost = source->cost,
                           .name = event->name};
}

static struct member leader_for(struct member pseudo)
{
    pseudo.key =
        (struct member_key){.pmu = pseudo.key.pmu, .encoding = slots_for(&pseudo.key.encoding)};
    pseudo.cost = COST_FIXED;
    pseudo.name = "slots";
    pseudo.leads = true;
    return pseudo;
}

static void add_to_trial(struct pool *pool, member_list *trial, struct member member)
{
    struct member *copy;

    if (member.cost == COST_PSEUDO)
        add_to_trial(pool, trial, leader_for(member));
    list_each (earlier, trial) {
        if (memcmp(&(*earlier)->key, &member.key, sizeof(member.key)) == 0) {
            (*earlier)->leads |= member.leads;
            return;
        }
    }
    copy = pool_new(pool, struct member);
    *copy = member;
    copy->order = trial->count;
    list_add(pool, trial, copy);
}

/* An errno that lasts, or 0. */
static int try_opening(struct admission *admission, member_list *trial, const struct source *source)
{
    const struct oracle *oracle = &admission->request->oracle;
    int error;

    if (!source->places->count)
        return 0;
    members_arrange(trial);
    error = -oracle->fits(oracle->state, trial, source->places->at[0].cpu);
    return error_may_pass(error) ? 0 : error;
}

static struct verdict *verdict_of(struct admission *admission, const struct source *source)
{
    return &admission->plan->verdicts[source->index];
}

/* With no counters to share out, opening for good is the trial, and saves a slow second call. */
static void try_alone(struct admission *admission, const struct event *event,
                      const struct source *source)
{
    member_list trial = {0};
    int error;

    if (source->pmu->unlimited && !event->bond)
        return;
    add_to_trial(admission->scratch, &trial, member_for(event, source));
    if ((error = try_opening(admission, &trial, source)))
        *verdict_of(admission, source) = (struct verdict){.ruling = RULING_REFUSED, .error = error};
}

static void try_bond_on(struct admission *admission, const event_list *bond,
                        const struct source *host)
{
    struct verdict verdict = {RULING_PLACED, 0, NULL};
    member_list trial = {0};

    list_each (event, bond) {
        list_each (source, &(*event)->sources) {
            if (source->pmu != host->pmu || trial.count > host->pmu->group_max)
                continue;
            add_to_trial(admission->scratch, &trial, member_for(*event, source));
            if (verdict_of(admission, source)->ruling == RULING_REFUSED)
                verdict = (struct verdict){RULING_BOND_BROKEN, verdict_of(admission, source)->error,
                                           NULL};
        }
    }
    if (!verdict.error)
        verdict.error =
            trial.count > host->pmu->group_max ? E2BIG : try_opening(admission, &trial, host);
    if (verdict.error && verdict.ruling == RULING_PLACED)
        verdict.ruling = RULING_BOND_TOO_LARGE;
    list_each (event, bond)
        list_each (source, &(*event)->sources)
            if (source->pmu == host->pmu && verdict_of(admission, source)->ruling == RULING_PLACED)
                *verdict_of(admission, source) = verdict;
}

static void try_bond(struct admission *admission, const event_list *bond)
{
    struct table tried = {0};

    list_each (event, bond)
        list_each (source, &(*event)->sources)
            if (table_add(admission->scratch, &tried, &source->pmu->id, sizeof(source->pmu->id)))
                try_bond_on(admission, bond, source);
}

/* The same member in the same places is paid for once. */
static size_t price(struct admission *admission, struct member member, const place_list *places,
                    struct table *receipts, unsigned bond)
{
    const uint64_t key[] = {hash_bytes(0, &member, IDENTITY_SIZE), (uintptr_t)places};
    const struct member *known = table_get(&admission->members, &member, IDENTITY_SIZE);
    size_t leader = member.cost == COST_PSEUDO
                        ? price(admission, leader_for(member), places, receipts, bond)
                        : 0;
    bool copied = bond && known && known->bond;

    if (!copied && table_get(&admission->paid, key, sizeof(key)))
        return leader;
    return leader + (table_add(admission->scratch, receipts, key, sizeof(key)) ? places->count : 0);
}

static size_t price_all(struct admission *admission, const event_list *events,
                        struct table *receipts)
{
    size_t total = 0;

    list_each (event, events)
        list_each (source, &(*event)->sources)
            if (!(*event)->per_cgroup && verdict_of(admission, source)->ruling == RULING_PLACED)
                total += price(admission, member_for(*event, source), source->places, receipts,
                               (*event)->bond);
    return total;
}

static struct member *enlist(struct admission *admission, struct member wanted, unsigned bond)
{
    struct member *first = table_get(&admission->members, &wanted, IDENTITY_SIZE);
    struct member *member = first && bond ? first->last_copy : first;

    if (!member || (bond && member->bond && member->bond != bond)) {
        wanted.key.copy = member ? member->key.copy + 1 : 0;
        wanted.order = admission->members.count;
        member = pool_new(&admission->plan->pool, struct member);
        *member = wanted;
        (first ?: member)->last_copy = member;
        table_put(admission->scratch, &admission->members, member, IDENTITY_SIZE, member);
    }
    member->leads |= wanted.leads;
    if (member->cost == COST_PSEUDO && (bond || !member->leader))
        member->leader = enlist(admission, leader_for(wanted), bond);
    if (bond)
        member->bond = bond;
    return member;
}

/* Takes one event or one bond. It is left out whole: a count from some CPUs only would mislead. */
static void admit(struct admission *admission, const event_list *events)
{
    struct table receipts = {0};
    size_t cost;
    bool affordable;

    list_each (event, events)
        list_each (source, &(*event)->sources)
            try_alone(admission, *event, source);
    if (events->at[0]->bond)
        try_bond(admission, events);
    cost = price_all(admission, events, &receipts);
    affordable = admission->descriptors + cost <= admission->request->max_descriptors;
    if (affordable) {
        admission->descriptors += cost;
        price_all(admission, events, &admission->paid);
    } else {
        admission->plan->descriptors_wanted += cost;
    }
    list_each (event, events) {
        list_each (source, &(*event)->sources) {
            struct verdict *verdict = verdict_of(admission, source);

            if (verdict->ruling != RULING_PLACED)
                continue;
            if (affordable)
                verdict->member = enlist(admission, member_for(*event, source), (*event)->bond);
            else
                *verdict = (struct verdict){.ruling = RULING_NO_DESCRIPTORS, .error = EMFILE};
        }
    }
}

void admit_events(struct plan *plan, const struct plan_request *request, struct pool *scratch)
{
    struct admission admission = {.plan = plan, .request = request, .scratch = scratch};
    const event_list *all = &request->events->events;

    plan->verdicts =
        pool_alloc(&plan->pool, request->events->source_count, sizeof(*plan->verdicts));
    for (size_t i = 0, count; i < all->count; i += count) {
        unsigned bond = all->at[i]->bond;

        for (count = 1; bond && i + count < all->count && all->at[i + count]->bond == bond;)
            count++;
        admit(&admission, &(event_list){all->at + i, count, 0});
    }
}
