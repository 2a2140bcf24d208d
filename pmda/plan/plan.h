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
    enum counter_class counter_class;
    const char *name; /* of the first event that asked for it */
    size_t order;
    unsigned explicit_group;
    struct member *leader;    /* slots, for a pseudo event */
    struct member *last_copy; /* in copy 0 */
    bool leads;
};

typedef LIST(struct member *) member_list;

/* The members of a group, leader first. CPUs of one kind share it. */
struct group_layout {
    member_list members;
    unsigned uses[COUNTER_CLASSES];
    bool splittable;
};

struct planned_group {
    const struct group_layout *layout;
    struct event_cpu event_cpu;
    const struct cgroup *cgroup; /* NULL: system-wide */
    unsigned competing_groups;   /* groups that can want this PMU's counters at once, with itself */
    unsigned rotation_length;    /* it is expected to run for 1 / turns of the time */
};

enum admission_result {
    ADMITTED,
    REFUSED_BY_KERNEL,  /* the kernel will not open it */
    REFUSED_SIBLING,    /* the kernel will not open another event of its {a,b} */
    REFUSED_GROUP_SIZE, /* its {a,b} does not fit */
    REFUSED_NO_DESCRIPTORS,
};

struct admission {
    enum admission_result result;
    int error;
    struct member *member;
};

struct fit_test {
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
    struct fit_test fit_test;
};

struct plan {
    struct pool pool;
    struct admission *admissions; /* by source index */
    LIST(struct planned_group) groups;
    size_t descriptors;        /* that the groups take */
    size_t descriptors_wanted; /* with everything that was left out for lack of them */
    size_t descriptors_per_cgroup;
    size_t cgroup_count; /* the first so many are counted */
};

struct plan *plan_make(const struct plan_request *request);
void plan_free(struct plan *plan);

/* How many counters a group occupies. */
static inline unsigned group_layout_counters(const struct group_layout *layout)
{
    return layout->uses[COUNTER_GENERAL] + layout->uses[COUNTER_FIXED];
}

/* True for an errno from opening that says nothing of the event itself, so trying again may work.
 */
bool open_error_is_transient(int error);
