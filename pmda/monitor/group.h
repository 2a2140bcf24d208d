/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One open group of perf events. Its state changes only through group_set_state(). */
#pragma once

#include <errno.h>

#include "monitor/counter.h"
#include "monitor/stopwatch.h"

enum group_state {
    GROUP_STOPPED,  /* open, and disabled */
    GROUP_MIGRATED, /* was stopped, but hotplug may have moved and so enabled it */
    GROUP_STARTING, /* enabled, but no read has given a baseline yet */

    /* These are enabled and have a baseline. The last read decides between them. */
    GROUP_COUNTING,
    GROUP_MULTIPLEXED,
    GROUP_WAITING, /* may be starving, so a timer will check whether it runs */
    GROUP_STARVED, /* has not run for longer than rotation explains */
    GROUP_FAILING, /* the read failed, but the next one may not */

    GROUP_LOST, /* stopped for good, as when its CPU went offline; it can only be closed */
    GROUP_STATES
};

struct group_member {
    struct counter *counter; /* NULL once another group has taken it over */
    uint64_t count;          /* as last read */
    uint64_t backwards_ns;   /* for how long reads have been below that */
    uint64_t still_ns;       /* for how long it has run since the last read that saw it advance */
    int fd;
    float last_rate; /* in counts per ns, on a hypervisor's PMU; see reading.c */
};

struct read_statistics {
    uint64_t reads, errors, time_ns;
};

struct group {
    enum group_state state;
    int error;      /* errno, if the last read or ioctl failed */
    uint64_t batch; /* the last batch of reads that asked for it */
    size_t size;
    size_t users; /* the members that still have a counter */

    struct interval credited; /* the kernel's times when the counters were last updated */
    struct interval seen;     /* and at the last read of any kind */
    uint64_t stalled_ns;      /* enabled time since it last ran */
    uint64_t advanced_at;     /* when its enabled time was last seen to grow */
    uint64_t system_id;       /* at the last read, for a hypervisor's PMU; 0 if it is not known */

    /* From the plan. */
    const struct pmu *pmu;
    struct event_cpu event_cpu;
    enum target_kind target;
    bool splittable;
    bool runs_in_pause;        /* for the sake of rows */
    bool time_stops_in_guests; /* as in struct evsel */
    unsigned counters;
    double duty_cycle;
    struct rotation rotation;

    bool is_frozen;    /* it runs through a pause, and its own counters are to stand still */
    bool missed_turns; /* in the last interval it ran clearly less than was planned */
    bool nearly_full;  /* one of its counters will saturate */

    uint64_t layout_id;   /* identifies the planned group that it was opened for */
    unsigned plan_serial; /* of the last plan for which it had a final read */
    struct read_statistics *statistics;
    struct stopwatch *stopwatch; /* or NULL */
    struct group_member members[];
};

/* The members and the stopwatch's events. Each has a descriptor, and a count in a read. */
static inline size_t group_events(const struct group *group)
{
    return group->size + (group->stopwatch ? STOPWATCH_EVENTS : 0);
}

static inline int group_event_fd(const struct group *group, size_t event)
{
    if (event < group->size)
        return group->members[event].fd;
    return group->stopwatch->fds[event - group->size];
}

static inline bool group_has_baseline(const struct group *group)
{
    return group->state >= GROUP_COUNTING && group->state <= GROUP_FAILING;
}

static inline bool group_is_enabled(const struct group *group)
{
    return group->state == GROUP_STARTING || group_has_baseline(group);
}

static inline bool group_is_multiplexed(const struct group *group)
{
    return group->state == GROUP_MULTIPLEXED || group->state == GROUP_WAITING ||
           group->state == GROUP_STARVED;
}

/*
 * Whether the next plan should open it anew. That clears its counters, or leaves behind a member
 * that fails every read.
 */
static inline bool group_needs_reopening(const struct group *group)
{
    return group->state == GROUP_LOST || group->nearly_full ||
           (group->error && group->error != ETIME && group->size > 1 &&
            pmu_has(group->pmu, PMU_MEMBER_FAILS_GROUP));
}

/* Whether the counter is in a sound group that was opened for this planned group. */
static inline bool counter_is_in_place(const struct counter *counter, uint64_t layout_id)
{
    return counter->group && counter->group->layout_id == layout_id &&
           !group_needs_reopening(counter->group);
}

/* As far as a core PMU's members reach. */
static inline void group_prefetch(const struct group *group)
{
    for (size_t offset = 0; offset < sizeof(*group) + 8 * sizeof(*group->members); offset += 64)
        __builtin_prefetch((const char *)group + offset, 1);
}

static inline void group_prefetch_counters(const struct group *group)
{
    for (size_t i = 0; i < group->size; i++)
        __builtin_prefetch(group->members[i].counter, 1);
}

static inline bool group_runs_as_planned(const struct group *group)
{
    return group->state == GROUP_COUNTING || group->state == GROUP_MULTIPLEXED;
}

/* Asserts that the transition is a possible one, and traces it. */
void group_set_state(struct group *group, enum group_state state);

void group_apply_plan(struct group *group, const struct planned_group *planned);
/* A read failed. Its counters have no values until one succeeds. */
void group_fail(struct group *group, int error);
/* With an error of 0 its counters keep their values, as they must during a pause. */
void group_lose(struct group *group, int error);
/* Some CPU went offline or came online. */
void group_note_hotplug(struct group *group);

void group_release(struct group *group, struct counter *counter);
/* Afterwards it only waits to be closed. */
void group_release_all(struct group *group);
void group_close(struct group *group);
