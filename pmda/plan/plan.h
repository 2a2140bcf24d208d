/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which events share a group, and on which CPUs. It asks the kernel only through a fit_test. */
#pragma once

#include "event/event.h"

enum {
    /* Each is read at every switch between cgroups. */
    ATTRIBUTED_MAX = 64
};

/* Evsels with one key are opened once. An event in groups that cannot be merged has more copies. */
struct member_key {
    uint32_t pmu, copy;
    struct encoding encoding;
};

/* An event as a member of groups. */
struct member {
    struct member_key key;
    enum target_kind target;
    struct pmu *pmu;
    enum counter_class counter_class;
    const char *name;          /* of the first event that asked for it */
    size_t position;           /* in the config's order */
    unsigned explicit_group;   /* as in struct event */
    struct member *leader;     /* slots, for a pseudo event */
    struct member *first_copy; /* copy 0 */
    struct member *last_copy;  /* in copy 0 */
    /* For each kind of row, the sections that want it. It is a column if any does. */
    section_set sections[TARGET_KINDS];
    bool is_column;
    bool must_lead;
    bool time_stops_in_guests; /* as in struct evsel */
};

typedef LIST(struct member *) member_list;

static inline bool member_uses_counter(const struct member *member)
{
    return member->counter_class == COUNTER_GENERAL || member->counter_class == COUNTER_FIXED;
}

static inline bool member_is_pinned(const struct member *member)
{
    return member->key.encoding.flags & ENCODING_PINNED;
}

static inline bool member_stands_alone(const struct member *member)
{
    return member->key.encoding.flags & (ENCODING_PINNED | ENCODING_EXCLUSIVE);
}

/* Equal for the members of a PMU that the kernel or the config requires to share a group. */
static inline uint64_t member_required_group(const struct member *member)
{
    const struct member *head = member->explicit_group ? member : member->leader ?: member;

    return head->explicit_group ? 2 * (uint64_t)head->explicit_group : 2 * head->position + 1;
}

/* The members of a group, leader first. CPUs with the same events share one layout. */
struct group_layout {
    member_list members;
    unsigned uses[COUNTER_CLASSES];
    bool splittable; /* a smaller counter limit would make several groups of it */
};

enum {
    STOPWATCH_EVENTS = 2
};

static inline bool group_layout_has_stopwatch(const struct group_layout *layout,
                                              enum target_kind kind)
{
    return kind == TARGET_CGROUP && layout->members.at[0]->pmu->needs_stopwatch;
}

static inline size_t group_layout_descriptors(const struct group_layout *layout,
                                              enum target_kind kind)
{
    return layout->members.count +
           (group_layout_has_stopwatch(layout, kind) ? STOPWATCH_EVENTS : 0);
}

struct planned_group {
    const struct group_layout *layout;
    struct event_cpu event_cpu;
    const struct target *target;
    unsigned competing_groups; /* that can want this PMU's counters at once, itself included */
    double duty_cycle;         /* that it is expected to have, at least */
    /* Where several groups are planned to run side by side, the fullest such set. Else NULL. */
    const struct group_layout *side_by_side;
};

enum admission_result {
    ADMITTED,
    REFUSED_BY_KERNEL,
    REFUSED_SIBLING,    /* the kernel will not open another event of its explicit group */
    REFUSED_GROUP_SIZE, /* its explicit group does not fit */
    REFUSED_NO_DESCRIPTORS,
    REFUSED_NO_COLUMN,     /* BPF attributes as many events as it may */
    REFUSED_WITHOUT_BPF,   /* nothing else can count by process */
    REFUSED_FAULTY_DRIVER, /* its PMU's counts would be wrong */
    REFUSED_WITH_FORMULA,  /* it is of no use, as another event of its formula is refused */
};

/* A weak group whose events are in several groups, on some CPU. */
struct split {
    const struct weak_group *group;
    const struct pmu *pmu;  /* the first on which they are */
    bool counters_are_held; /* there, by the NMI watchdog or by pinned events */
};

/* Whether an evsel is in the plan. */
struct admission {
    enum admission_result result;
    int error;                 /* errno, if it was refused */
    struct member *member;     /* NULL if the planner left it out */
    const struct split *split; /* the first of its weak groups to have been split, or NULL */
    bool guests_are_inverted;  /* the PMU takes it only with EXCLUDE_GUEST the other way */
};

struct fit_test {
    /* 0 if these open as one group with the first as its leader, else a negative errno. */
    int (*fits)(void *state, const member_list *members, int cpu);
    /* The most counters that a group may use there without starving, or 0 for no limit. */
    unsigned (*counter_limit)(void *state, const struct pmu *pmu, int cpu);
    void *state;
};

enum omission_cause {
    OMITTED_FOR_MAX_DESCRIPTORS,
    OMITTED_FOR_OPEN_FILES
};

/* The cgroups that a section chooses and does not get. */
struct omission {
    size_t count;
    const char *first; /* its name */
    enum omission_cause cause;
    size_t descriptors; /* that the first would take */
};

struct plan_request {
    const struct event_set *events;
    const target_list *cgroups; /* those that are to have groups of their own */
    const cgroup_section_list *sections;
    bool uses_bpf;              /* rows then share the system-wide groups */
    size_t max_descriptors;     /* for all groups */
    struct idset watchdog_cpus; /* where the NMI watchdog holds a counter */
    struct fit_test fit_test;
};

struct plan {
    struct pool pool;
    struct admission *admissions;      /* by evsel index */
    target_list targets[TARGET_KINDS]; /* those that have groups */
    struct omission omissions[CGROUP_SECTIONS_MAX];
    size_t cgroups_omitted; /* from all their sections */
    bool uses_bpf;          /* as in the request */
    member_list columns;    /* the members that are counted for rows */
    LIST(struct planned_group) groups;
    LIST(struct split *) splits;
    bool copies_lack_descriptors; /* so that some weak group may have been split */
    uint64_t copies_id; /* changes when weak groups give an evsel another copy of its event */
    size_t descriptors; /* that the groups take */
    size_t descriptors_wanted; /* with everything that was left out for lack of them */
};

/* The plan refers to the request's events. */
struct plan *plan_make(const struct plan_request *request);
void plan_free(struct plan *plan);

/* Those that the groups of such events are opened for. */
static inline const target_list *plan_group_targets(const struct plan *plan, enum target_kind kind)
{
    return &plan->targets[plan->uses_bpf ? TARGET_SYSTEM : kind];
}

/* How many counters a group occupies. */
static inline unsigned group_layout_counters(const struct group_layout *layout)
{
    return layout->uses[COUNTER_GENERAL] + layout->uses[COUNTER_FIXED];
}

/* A pause takes from rows only what needs a counter. */
bool group_layout_runs_in_pause(const struct group_layout *layout);
/* NULL if no column has the key. */
const struct member *plan_column(const struct plan *plan, const struct member_key *key);
/* The first few names, for messages. */
const char *members_format(struct pool *pool, const member_list *members);
/* True for an errno from perf_event_open after which trying again may work. */
bool open_error_is_transient(int error);
