/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/weak.h"

#include <stdlib.h>

#include "common/hash.h"
#include "plan/capacity.h"

/* Each takes a trial open, and the cycles can have a copy in each of a hundred groups. */
enum {
    HOSTS_TRIED = 4
};

/* Evsels of one PMU that are to count together, because weak groups connect them. */
struct cluster {
    LIST(const struct evsel *) evsels; /* none, once it has been merged into another */
    member_list members;               /* theirs as admitted, once each */
};

typedef LIST(struct cluster *) cluster_list;

/* A set of members that must share a group, which a cluster might join. */
struct host {
    member_list *members;
    size_t missing; /* how many of the cluster's events it lacks */
};

typedef LIST(struct host) host_list;

struct former {
    struct plan *plan;
    const struct plan_request *request;
    struct pool *scratch;
    struct admitted admitted;
    struct cluster **cluster_of; /* by evsel index */
    cluster_list clusters;
    struct table capacities;    /* by PMU */
    struct table companions;    /* by a member's position: all that must share its group */
    struct table copies;        /* by the position of copy 0: a list of it and all the others */
    size_t descriptors_lacking; /* for the last join that was tried */
};

static struct admission *admission_of(const struct former *former, const struct evsel *evsel)
{
    return &former->plan->admissions[evsel->index];
}

static struct capacity *capacity_for(struct former *former, const struct evsel *evsel)
{
    const struct pmu *pmu = evsel->pmu;
    struct capacity *capacity = table_get(&former->capacities, &pmu->id, sizeof(pmu->id));

    if (capacity)
        return capacity;
    capacity = pool_new(former->scratch, struct capacity);
    *capacity = (struct capacity){former->scratch, &former->request->fit_test, pmu,
                                  .cpu = evsel->cpus->at[0].cpu};
    if (former->request->watchdog_cpus.ranges.count)
        capacity_hold_watchdog(capacity);
    list_each (member, &former->admitted.members)
        if ((*member)->pmu == pmu)
            capacity_hold_if_pinned(capacity, *member);
    table_put(former->scratch, &former->capacities, &pmu->id, sizeof(pmu->id), capacity);
    return capacity;
}

/* A list that has outgrown a group is of no more use, so it stops growing. */
static void add_once(struct former *former, member_list *members, struct member *member)
{
    list_each (earlier, members)
        if (*earlier == member)
            return;
    if (members->count <= GROUP_MAX)
        list_add(former->scratch, members, member);
}

static void add_all(struct former *former, member_list *members, const member_list *more)
{
    list_each (member, more)
        add_once(former, members, *member);
}

/* Events that need no counter, and pinned ones, count all the time wherever they are. */
static bool takes_turns(const struct former *former, const struct evsel *evsel)
{
    const struct member *member = admission_of(former, evsel)->member;

    return member && evsel->cpus->count && !pmu_has(evsel->pmu, PMU_UNLIMITED) &&
           !member_is_pinned(member);
}

static struct cluster *cluster_for(struct former *former, const struct evsel *evsel)
{
    struct cluster **cluster = &former->cluster_of[evsel->index];
    struct member *member = admission_of(former, evsel)->member;

    if (*cluster)
        return *cluster;
    *cluster = pool_new(former->scratch, struct cluster);
    list_add(former->scratch, &(*cluster)->evsels, evsel);
    list_add(former->scratch, &(*cluster)->members, member);
    if (member->leader)
        list_add(former->scratch, &(*cluster)->members, member->leader);
    list_add(former->scratch, &former->clusters, *cluster);
    return *cluster;
}

/* Merges the clusters of a weak group's evsels on one PMU into the first one's, if they fit. */
static void merge(struct former *former, const cluster_list *parts)
{
    struct cluster *whole = parts->at[0];
    struct capacity *capacity = capacity_for(former, whole->evsels.at[0]);
    member_list members = {0};

    list_each (part, parts)
        add_all(former, &members, &(*part)->members);
    if (members.count > 1 && !capacity_fits(capacity, &members))
        return;
    whole->members = members;
    list_each (part, parts) {
        if (*part == whole)
            continue;
        list_each (evsel, &(*part)->evsels) {
            list_add(former->scratch, &whole->evsels, *evsel);
            former->cluster_of[(*evsel)->index] = whole;
        }
        (*part)->evsels.count = 0;
    }
}

static void connect_evsels(struct former *former, const struct weak_group *group)
{
    LIST(cluster_list *) lists = {0};
    struct table by_pmu = {0};

    list_each (event, &group->events) {
        list_each (evsel, &(*event)->evsels) {
            const unsigned *id = &evsel->pmu->id;
            cluster_list *parts = table_get(&by_pmu, id, sizeof(*id));

            if (!takes_turns(former, evsel))
                continue;
            if (!parts) {
                parts = pool_new(former->scratch, cluster_list);
                table_put(former->scratch, &by_pmu, id, sizeof(*id), parts);
                list_add(former->scratch, &lists, parts);
            }
            list_add(former->scratch, parts, cluster_for(former, evsel));
        }
    }
    list_each (parts, &lists)
        merge(former, *parts);
}

static member_list *companions_of(const struct former *former, const struct member *member)
{
    return table_get(&former->companions, &member->position, sizeof(member->position));
}

static void set_companions(struct former *former, const struct member *member, member_list *list)
{
    table_put(former->scratch, &former->companions, &member->position, sizeof(member->position),
              list);
}

static member_list *copies_of(struct former *former, const struct member *member)
{
    const size_t *key = &member->first_copy->position;

    return table_get_or_add(former->scratch, &former->copies, key, sizeof(*key),
                            sizeof(member_list));
}

static void find_required_groups(struct former *former)
{
    struct table by_group = {0};

    list_each (member, &former->admitted.members) {
        const uint64_t key[] = {(*member)->pmu->id, member_required_group(*member)};
        member_list *list =
            table_get_or_add(former->scratch, &by_group, key, sizeof(key), sizeof(*list));

        list_add(former->scratch, list, *member);
        list_add(former->scratch, copies_of(former, *member), *member);
        set_companions(former, *member, list);
    }
}

/* NULL if the members have no copy of that one's event. */
static struct member *copy_among(const member_list *members, const struct member *member)
{
    list_each (other, members)
        if ((*other)->first_copy == member->first_copy)
            return *other;
    return NULL;
}

static size_t count_missing(const struct cluster *cluster, const member_list *host)
{
    size_t missing = 0;

    list_each (member, &cluster->members)
        missing += !copy_among(host, *member);
    return missing;
}

static struct member *copy_member(struct former *former, const struct member *member)
{
    struct member *copy = pool_new(&former->plan->pool, struct member);
    struct member *first = member->first_copy;

    *copy = *member;
    copy->key.copy = first->last_copy->key.copy + 1;
    copy->position = former->admitted.members.count;
    copy->explicit_group = 0;
    first->last_copy = copy;
    list_add(former->scratch, &former->admitted.members, copy);
    list_add(former->scratch, copies_of(former, copy), copy);
    return copy;
}

static void move_evsels(struct former *former, const struct cluster *cluster,
                        const member_list *host)
{
    list_each (evsel, &cluster->evsels) {
        struct admission *admission = admission_of(former, *evsel);
        struct member *copy = copy_among(host, admission->member);
        const size_t place[] = {(*evsel)->index, copy->key.copy};

        if (copy != admission->member)
            former->plan->copies_id = hash_bytes(former->plan->copies_id, place, sizeof(place));
        admission->member = copy;
    }
}

static bool take_descriptors(struct former *former, const struct cluster *cluster, size_t copies)
{
    size_t descriptors = cluster->members.at[0]->target == TARGET_SYSTEM
                             ? copies * cluster->evsels.at[0]->cpus->count
                             : 0;

    if (descriptors <= former->admitted.spare_descriptors) {
        former->admitted.spare_descriptors -= descriptors;
        return true;
    }
    former->descriptors_lacking = descriptors;
    return false;
}

/* Adds to a set of companions what it lacks of the cluster, copying what is needed elsewhere. */
static bool join(struct former *former, const struct cluster *cluster, member_list *host)
{
    member_list trial = {0};
    size_t first_new = host->count, copies = 0;

    add_all(former, &trial, host);
    list_each (member, &cluster->members) {
        if (copy_among(&trial, *member))
            continue;
        list_add(former->scratch, &trial, *member);
        copies += companions_of(former, *member)->count > 1;
    }
    former->descriptors_lacking = 0;
    if (trial.count > first_new &&
        (!capacity_fits(capacity_for(former, cluster->evsels.at[0]), &trial) ||
         !take_descriptors(former, cluster, copies)))
        return false;
    for (size_t i = first_new; i < trial.count; i++) {
        struct member *member = trial.at[i];

        if (companions_of(former, member)->count > 1)
            member = copy_member(former, member);
        list_add(former->scratch, host, member);
        set_companions(former, member, host);
    }
    for (size_t i = first_new; i < host->count; i++)
        if (host->at[i]->leader)
            host->at[i]->leader = copy_among(host, host->at[i]->leader);
    move_evsels(former, cluster, host);
    return true;
}

/* Puts the members themselves together, with all that each must already share a group with. */
static bool unite(struct former *former, const struct cluster *cluster)
{
    member_list *members = pool_new(former->scratch, member_list);

    list_each (member, &cluster->members)
        add_all(former, members, companions_of(former, *member));
    if (!capacity_fits(capacity_for(former, cluster->evsels.at[0]), members))
        return false;
    list_each (member, members)
        set_companions(former, *member, members);
    return true;
}

static int by_promise(const void *a, const void *b)
{
    const struct host *left = a, *right = b;

    return THREE_WAY(left->missing, right->missing)
               ?: THREE_WAY(left->members->count, right->members->count)
               ?: THREE_WAY(left->members->at[0]->position, right->members->at[0]->position);
}

/* The sets of companions that have some of the cluster's events, the likeliest first. */
static host_list find_hosts(struct former *former, const struct cluster *cluster, struct pool *pool)
{
    host_list hosts = {0};
    struct table seen = {0};

    list_each (member, &cluster->members) {
        const member_list *copies = copies_of(former, *member);

        list_each (copy, copies) {
            member_list *members = companions_of(former, *copy);

            if (members->count > 1 && table_add(pool, &seen, &members, sizeof(members)))
                list_add(pool, &hosts, {members, count_missing(cluster, members)});
        }
    }
    list_sort(&hosts, by_promise);
    return hosts;
}

/* From the way that opens the fewest events to the one that opens the most. */
static void form(struct former *former, const struct cluster *cluster)
{
    struct pool scratch = {0};
    host_list hosts = find_hosts(former, cluster, &scratch);
    bool done =
        (hosts.count && !hosts.at[0].missing && join(former, cluster, hosts.at[0].members)) ||
        unite(former, cluster);

    for (size_t i = 0; i < hosts.count && i < HOSTS_TRIED && !done; i++)
        done = join(former, cluster, hosts.at[i].members);
    if (!done && !join(former, cluster, pool_new(former->scratch, member_list))) {
        former->plan->descriptors_wanted += former->descriptors_lacking;
        former->plan->copies_lack_descriptors |= former->descriptors_lacking > 0;
    }
    pool_free(&scratch);
}

static void list_members(struct former *former, const struct weak_group *group,
                         struct table *by_pmu)
{
    list_each (event, &group->events) {
        list_each (evsel, &(*event)->evsels) {
            const unsigned *id = &evsel->pmu->id;
            weak_members_list *list;

            if (!takes_turns(former, evsel))
                continue;
            list = table_get_or_add(former->scratch, by_pmu, id, sizeof(*id), sizeof(*list));
            if (!list->count || list_last(list)->group != group)
                list_add(former->scratch, list, {.group = group});
            add_once(former, &list_last(list)->members, admission_of(former, evsel)->member);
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
    struct former former = {plan, request, scratch, .admitted = admitted};
    struct table by_pmu = {0};

    former.cluster_of = pool_alloc(scratch, events->evsel_count, sizeof(*former.cluster_of));
    list_each (group, &events->weak_groups)
        if (is_wanted(request, group))
            connect_evsels(&former, group);
    if (former.clusters.count)
        find_required_groups(&former);
    list_each (cluster, &former.clusters)
        if ((*cluster)->evsels.count > 1 && (*cluster)->members.count > 1)
            form(&former, *cluster);
    list_each (group, &events->weak_groups)
        if (is_wanted(request, group))
            list_members(&former, group, &by_pmu);
    return by_pmu;
}
