/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One open group of the kernel's, and the reading of it. */
#pragma once

#include "monitor/counter.h"

struct slot {
    struct counter *counter; /* NULL once another group has taken it over */
    uint64_t count;          /* as last read */
    uint64_t fallen_ns;      /* for how long reads have been below that */
    int fd;
    bool unproven; /* its baseline may have come from a failed call */
};

struct read_statistics {
    uint64_t reads, errors, time_ns;
};

struct group {
    uint64_t batch; /* the last one that asked for it */
    size_t size, users;
    bool running;
    bool based;    /* the times and counts below are a baseline for the next read */
    bool lost;     /* it has stopped for good, as when its CPU went offline */
    bool migrated; /* or may have been, while paused; that switches it on */
    bool watched, multiplexed;
    int error; /* errno of the last read */
    uint64_t enabled_ns, running_ns;
    uint64_t seen_enabled_ns, seen_running_ns; /* also moved by a look that changes no total */
    uint64_t stalled_ns;                       /* enabled time since it last ran */
    uint64_t advanced_at;                      /* when its enabled time was last seen to grow */
    uint64_t patience_ns; /* a stall longer than this is not just the wait for its turn */

    const struct pmu *pmu;
    struct event_cpu event_cpu;
    bool per_cgroup, splittable;
    unsigned counters, rotation_length;
    uint64_t order; /* identifies the planned group that it was opened for */
    unsigned plan_serial;
    struct read_statistics *statistics;
    struct slot slots[];
};

/* Brings the counters up to date. `now` is only used to tell that the group has stopped. */
void group_read(struct group *group, uint64_t now);
/* Looks at whether it runs, and leaves the totals for a longer sample to move. */
void group_look(struct group *group, uint64_t now);
/* Marks its counters as out of date. */
void group_fail(struct group *group, int error);

/* Takes on what the plan expects of it. */
void group_follow(struct group *group, const struct planned_group *planned);
void group_start(struct group *group);
/* Reads it one last time, and frees its counters for others. */
void group_stop(struct group *group);
void group_release(struct group *group, struct counter *counter);
/* Lets go of all its counters, after which it only waits to be closed. */
void group_abandon(struct group *group);
void group_close(struct group *group);

static inline bool group_is_starved(const struct group *group)
{
    return group->running && group->stalled_ns > group->patience_ns;
}
