/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which events share a group, and where. Pure, given the oracle's answers. */
#pragma once

#include "event/event.h"
#include "machine/cgroups.h"

/* Events with one key are opened once. Only an event in several {a,b} groups has further copies. */
struct member_key {
    uint32_t pmu, copy;
    struct encoding encoding;
};

struct member {
    struct member_key key;
    uint64_t per_cgroup; /* follows the key, so that both can be hashed as one */
    struct pmu *pmu;
    enum cost cost;
    const char *name; /* of the first event that asked for it */
    size_t order;
    unsigned bond;
    struct member *leader;    /* slots, for a pseudo event */
    struct member *last_copy; /* in copy 0 */
    bool leads;
};

typedef LIST(struct member *) member_list;

/* The members of a group, leader first. CPUs of one kind share it. */
struct lineup {
    member_list members;
    unsigned uses[COSTS];
    bool splittable;
};

struct planned_group {
    const struct lineup *lineup;
    struct place place;
    const struct cgroup *cgroup; /* NULL: system-wide */
    unsigned rivals;             /* groups that can want this PMU's counters at once, with itself */
    unsigned turns;              /* it is expected to run for 1 / turns of the time */
};

enum ruling {
    RULING_PLACED,
    RULING_REFUSED,        /* the kernel will not open it */
    RULING_BOND_BROKEN,    /* the kernel will not open another event of its {a,b} */
    RULING_BOND_TOO_LARGE, /* its {a,b} does not fit */
    RULING_NO_DESCRIPTORS,
};

struct verdict {
    enum ruling ruling;
    int error;
    struct member *member;
};

struct oracle {
    /* 0 if these open as one group with the first as its leader, else a negative errno. */
    int (*fits)(void *state, const member_list *members, int cpu);
    /* The most counters that a group has been found to get there, or 0 if no less than fit. */
    unsigned (*limit)(void *state, const struct pmu *pmu, int cpu);
    void *state;
};

struct plan_request {
    const struct event_set *events;
    const struct cgroups *cgroups;
    size_t max_descriptors; /* for all groups */
    size_t max_cgroups, max_cgroup_descriptors;
    struct oracle oracle;
};

struct plan {
    struct pool pool;
    struct verdict *verdicts; /* by source index */
    LIST(struct planned_group) groups;
    size_t descriptors;        /* that the groups take */
    size_t descriptors_wanted; /* with everything that was left out for lack of them */
    size_t descriptors_per_cgroup;
    size_t cgroup_count; /* the first so many are counted */
};

struct plan *plan_make(const struct plan_request *request);
void plan_free(struct plan *plan);

/* How many counters a group occupies. */
static inline unsigned lineup_weight(const struct lineup *lineup)
{
    return lineup->uses[COST_GENERAL] + lineup->uses[COST_FIXED];
}

/* True for an errno from opening that says nothing of the event itself, so trying again may work.
 */
bool error_may_pass(int error);
