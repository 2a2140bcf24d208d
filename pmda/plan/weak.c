/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A required group is a set of members that must share a group: at first an explicit group, slots
 * with its topdown events, or a single member. Each weak group in turn gets one that has all of its
 * events, in the way that opens the fewest. With three counters, and a' for a copy of a:
 *
 *   weak group   required groups afterwards   how
 *   {a,b}        {a,b}                        unite(): those of its members fit together
 *   {a,c}        {a,b,c}                      likewise
 *   {b,c}        {a,b,c}                      join(), with nothing to add
 *   {a,d}        {a,b,c} {a',d}               join() to an empty one, as no other has room
 *   {b,d}        {a,b,c} {a',d,b'}            join() to one that has d, and room for a copy of b
 *
 * An evsel is counted by only one copy, so weak groups that have an evsel in common, as a formula
 * and one that it names do, are first merged and then placed as one.
 */
#include "plan/weak.h"

#include <stdlib.h>

#include "common/hash.h"
#include "plan/capacity.h"

/* Each choice takes a trial open, and cycles can have a copy in each of a hundred groups. */
enum {
    CHOICES_TRIED = 4
};

/* One PMU's evsels of a weak group, or of several that have evsels in common. */
struct merged_group {
    LIST(const struct evsel *) evsels; /* none, once it has been merged into another */
    member_list members;               /* the evsels' members as admitted, once each */
};

typedef LIST(struct merged_group *) merged_list;

/* A required group that a merged group might join. */
struct choice {
    member_list *members;
    size_t missing; /* how many of the merged group's events it lacks */
};

typedef LIST(struct choice) choice_list;

struct grouper {
    struct plan *plan;
    const struct plan_request *request;
    struct pool *scratch;
    struct admitted admitted;
    struct merged_group **merged_of; /* by evsel index */
    merged_list merged_groups;
    struct table capacities;      /* by PMU */
    struct table required_groups; /* by a member's position: the member_list that it is in */
    struct table copies;          /* by the position of copy 0: a list of it and all the others */
    size_t descriptors_lacking;   /* for the last join that was tried */
};

static struct admission *admission_of(const struct grouper *grouper, const struct evsel *evsel)
{
    return &grouper->plan->admissions[evsel->index];
}

static struct capacity *capacity_for(struct grouper *grouper, const struct evsel *evsel)
{
    const struct pmu *pmu = evsel->pmu;
    struct capacity *capacity = table_get(&grouper->capacities, &pmu->id, sizeof(pmu->id));

    if (capacity)
        return capacity;
    capacity = pool_new(grouper->scratch, struct capacity);
    *capacity = (struct capacity){grouper->scratch, &grouper->request->fit_test, pmu,
                                  .cpu = evsel->cpus->at[0].cpu};
    if (grouper->request->watchdog_cpus.ranges.count)
        capacity_hold_watchdog(capacity);
    list_each (member, &grouper->admitted.members)
        if ((*member)->pmu == pmu)
            capacity_hold_if_pinned(capacity, *member);
    table_put(grouper->scratch, &grouper->capacities, &pmu->id, sizeof(pmu->id), capacity);
    return capacity;
}

/* A list that has outgrown a group is of no more use, so it stops growing. */
static void add_once(struct grouper *grouper, member_list *members, struct member *member)
{
    list_each (earlier, members)
        if (*earlier == member)
            return;
    if (members->count <= GROUP_MAX)
        list_add(grouper->scratch, members, member);
}

static void add_all(struct grouper *grouper, member_list *members, const member_list *more)
{
    list_each (member, more)
        add_once(grouper, members, *member);
}

/* Events that need no counter, and pinned ones, count all the time wherever they are. */
static bool takes_turns(const struct grouper *grouper, const struct evsel *evsel)
{
    const struct member *member = admission_of(grouper, evsel)->member;

    return member && evsel->cpus->count && !pmu_has(evsel->pmu, PMU_UNLIMITED) &&
           !member_is_pinned(member);
}

static struct merged_group *merged_group_for(struct grouper *grouper, const struct evsel *evsel)
{
    struct merged_group **merged = &grouper->merged_of[evsel->index];
    struct member *member = admission_of(grouper, evsel)->member;

    if (*merged)
        return *merged;
    *merged = pool_new(grouper->scratch, struct merged_group);
    list_add(grouper->scratch, &(*merged)->evsels, evsel);
    list_add(grouper->scratch, &(*merged)->members, member);
    if (member->leader)
        list_add(grouper->scratch, &(*merged)->members, member->leader);
    list_add(grouper->scratch, &grouper->merged_groups, *merged);
    return *merged;
}

/* Merges the parts into the first, if they fit on the counters together. */
static void merge(struct grouper *grouper, const merged_list *parts)
{
    struct merged_group *whole = parts->at[0];
    struct capacity *capacity = capacity_for(grouper, whole->evsels.at[0]);
    member_list members = {0};

    list_each (part, parts)
        add_all(grouper, &members, &(*part)->members);
    if (members.count > 1 && !capacity_fits(capacity, &members))
        return;
    whole->members = members;
    list_each (part, parts) {
        if (*part == whole)
            continue;
        list_each (evsel, &(*part)->evsels) {
            list_add(grouper->scratch, &whole->evsels, *evsel);
            grouper->merged_of[(*evsel)->index] = whole;
        }
        (*part)->evsels.count = 0;
    }
}

static void merge_by_pmu(struct grouper *grouper, const struct weak_group *group)
{
    LIST(merged_list *) lists = {0};
    struct table by_pmu = {0};

    list_each (event, &group->events) {
        list_each (evsel, &(*event)->evsels) {
            const unsigned *id = &evsel->pmu->id;
            merged_list *parts = table_get(&by_pmu, id, sizeof(*id));

            if (!takes_turns(grouper, evsel))
                continue;
            if (!parts) {
                parts = pool_new(grouper->scratch, merged_list);
                table_put(grouper->scratch, &by_pmu, id, sizeof(*id), parts);
                list_add(grouper->scratch, &lists, parts);
            }
            list_add(grouper->scratch, parts, merged_group_for(grouper, evsel));
        }
    }
    list_each (parts, &lists)
        merge(grouper, *parts);
}

static member_list *required_group_of(const struct grouper *grouper, const struct member *member)
{
    return table_get(&grouper->required_groups, &member->position, sizeof(member->position));
}

static void set_required_group(struct grouper *grouper, const struct member *member,
                               member_list *list)
{
    table_put(grouper->scratch, &grouper->required_groups, &member->position,
              sizeof(member->position), list);
}

/* A member that must share a group with others cannot move, so another group needs a copy. */
static bool is_tied(const struct grouper *grouper, const struct member *member)
{
    return required_group_of(grouper, member)->count > 1;
}

static member_list *copies_of(struct grouper *grouper, const struct member *member)
{
    const size_t *key = &member->first_copy->position;

    return table_get_or_add(grouper->scratch, &grouper->copies, key, sizeof(*key),
                            sizeof(member_list));
}

static void find_required_groups(struct grouper *grouper)
{
    struct table by_group = {0};

    list_each (member, &grouper->admitted.members) {
        const uint64_t key[] = {(*member)->pmu->id, member_required_group(*member)};
        member_list *list =
            table_get_or_add(grouper->scratch, &by_group, key, sizeof(key), sizeof(*list));

        list_add(grouper->scratch, list, *member);
        list_add(grouper->scratch, copies_of(grouper, *member), *member);
        set_required_group(grouper, *member, list);
    }
}

/* The one among `members` that counts the same event as `member`, or NULL. */
static struct member *copy_among(const member_list *members, const struct member *member)
{
    list_each (other, members)
        if ((*other)->first_copy == member->first_copy)
            return *other;
    return NULL;
}

static size_t count_missing(const struct merged_group *merged, const member_list *required)
{
    size_t missing = 0;

    list_each (member, &merged->members)
        missing += !copy_among(required, *member);
    return missing;
}

static struct member *copy_member(struct grouper *grouper, const struct member *member)
{
    struct member *copy = pool_new(&grouper->plan->pool, struct member);
    struct member *first = member->first_copy;

    *copy = *member;
    copy->key.copy = first->last_copy->key.copy + 1;
    copy->position = grouper->admitted.members.count;
    copy->explicit_group = 0;
    first->last_copy = copy;
    list_add(grouper->scratch, &grouper->admitted.members, copy);
    list_add(grouper->scratch, copies_of(grouper, copy), copy);
    return copy;
}

static void move_evsels(struct grouper *grouper, const struct merged_group *merged,
                        const member_list *required)
{
    list_each (evsel, &merged->evsels) {
        struct admission *admission = admission_of(grouper, *evsel);
        struct member *copy = copy_among(required, admission->member);
        const size_t move[] = {(*evsel)->index, copy->key.copy};

        if (copy != admission->member)
            grouper->plan->copies_id = hash_bytes(grouper->plan->copies_id, move, sizeof(move));
        admission->member = copy;
    }
}

static bool take_descriptors(struct grouper *grouper, const struct merged_group *merged,
                             size_t copies)
{
    size_t descriptors = merged->members.at[0]->target == TARGET_SYSTEM
                             ? copies * merged->evsels.at[0]->cpus->count
                             : 0;

    if (descriptors <= grouper->admitted.spare_descriptors) {
        grouper->admitted.spare_descriptors -= descriptors;
        return true;
    }
    grouper->descriptors_lacking = descriptors;
    return false;
}

/* Adds to a required group the events that it lacks. Returns false if they do not fit. */
static bool join(struct grouper *grouper, const struct merged_group *merged, member_list *required)
{
    member_list trial = {0};
    size_t first_new = required->count, copies = 0;

    add_all(grouper, &trial, required);
    list_each (member, &merged->members) {
        if (copy_among(&trial, *member))
            continue;
        list_add(grouper->scratch, &trial, *member);
        if (is_tied(grouper, *member))
            copies++;
    }
    grouper->descriptors_lacking = 0;
    if (trial.count > first_new) {
        if (!capacity_fits(capacity_for(grouper, merged->evsels.at[0]), &trial))
            return false;
        if (!take_descriptors(grouper, merged, copies))
            return false;
    }
    for (size_t i = first_new; i < trial.count; i++) {
        struct member *member = trial.at[i];

        if (is_tied(grouper, member))
            member = copy_member(grouper, member);
        list_add(grouper->scratch, required, member);
        set_required_group(grouper, member, required);
    }
    for (size_t i = first_new; i < required->count; i++)
        if (required->at[i]->leader)
            required->at[i]->leader = copy_among(required, required->at[i]->leader);
    move_evsels(grouper, merged, required);
    return true;
}

/* Makes one required group of all those that the members are in, which takes no copy. */
static bool unite(struct grouper *grouper, const struct merged_group *merged)
{
    member_list *members = pool_new(grouper->scratch, member_list);

    list_each (member, &merged->members)
        add_all(grouper, members, required_group_of(grouper, *member));
    if (!capacity_fits(capacity_for(grouper, merged->evsels.at[0]), members))
        return false;
    list_each (member, members)
        set_required_group(grouper, *member, members);
    return true;
}

static int by_fewest_missing(const void *a, const void *b)
{
    const struct choice *left = a, *right = b;

    return THREE_WAY(left->missing, right->missing)
               ?: THREE_WAY(left->members->count, right->members->count)
               ?: THREE_WAY(left->members->at[0]->position, right->members->at[0]->position);
}

/* The required groups that have some of the merged group's events. */
static choice_list find_choices(struct grouper *grouper, const struct merged_group *merged,
                                struct pool *pool)
{
    choice_list choices = {0};
    struct table seen = {0};

    list_each (member, &merged->members) {
        const member_list *copies = copies_of(grouper, *member);

        list_each (copy, copies) {
            member_list *members = required_group_of(grouper, *copy);

            if (is_tied(grouper, *copy) && table_add(pool, &seen, &members, sizeof(members)))
                list_add(pool, &choices, {members, count_missing(merged, members)});
        }
    }
    list_sort(&choices, by_fewest_missing);
    return choices;
}

/* Tries the ways in the order of how many events they open. */
static bool try_placing(struct grouper *grouper, const struct merged_group *merged,
                        const choice_list *choices)
{
    if (choices->count && !choices->at[0].missing && join(grouper, merged, choices->at[0].members))
        return true;
    if (unite(grouper, merged))
        return true;
    for (size_t i = 0; i < choices->count && i < CHOICES_TRIED; i++)
        if (join(grouper, merged, choices->at[i].members))
            return true;
    return join(grouper, merged, pool_new(grouper->scratch, member_list));
}

static void place(struct grouper *grouper, const struct merged_group *merged)
{
    struct pool scratch = {0};
    choice_list choices = find_choices(grouper, merged, &scratch);

    if (!try_placing(grouper, merged, &choices) && grouper->descriptors_lacking) {
        grouper->plan->descriptors_wanted += grouper->descriptors_lacking;
        grouper->plan->copies_lack_descriptors = true;
    }
    pool_free(&scratch);
}

static void list_members(struct grouper *grouper, const struct weak_group *group,
                         struct table *by_pmu)
{
    list_each (event, &group->events) {
        list_each (evsel, &(*event)->evsels) {
            const unsigned *id = &evsel->pmu->id;
            weak_members_list *list;

            if (!takes_turns(grouper, evsel))
                continue;
            list = table_get_or_add(grouper->scratch, by_pmu, id, sizeof(*id), sizeof(*list));
            if (!list->count || list_last(list)->group != group)
                list_add(grouper->scratch, list, {.group = group});
            add_once(grouper, &list_last(list)->members, admission_of(grouper, evsel)->member);
        }
    }
}

static bool is_wanted(const struct plan_request *request, const struct weak_group *group)
{
    return !group->unless_watchdog || !request->watchdog_cpus.ranges.count;
}

struct table weak_groups_form(struct plan *plan, const struct plan_request *request,
                              struct pool *scratch, struct admitted admitted)
{
    const struct event_set *events = request->events;
    struct grouper grouper = {plan, request, scratch, .admitted = admitted};
    struct table by_pmu = {0};

    grouper.merged_of = pool_alloc(scratch, events->evsel_count, sizeof(*grouper.merged_of));
    list_each (group, &events->weak_groups)
        if (is_wanted(request, group))
            merge_by_pmu(&grouper, group);
    if (grouper.merged_groups.count)
        find_required_groups(&grouper);
    list_each (merged, &grouper.merged_groups)
        if ((*merged)->evsels.count > 1 && (*merged)->members.count > 1)
            place(&grouper, *merged);
    list_each (group, &events->weak_groups)
        if (is_wanted(request, group))
            list_members(&grouper, group, &by_pmu);
    return by_pmu;
}
