/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Measures for how long a cgroup's group was on the counters, where the kernel may get that wrong.
 *
 * Some kernels do not update a cgroup's clock when they rotate groups. All the time from one read
 * or cgroup switch to the next then goes to the groups that are on the counters at its end. So two
 * software events join the group: cpu-clock, which runs just when the group does, and
 * context-switches, which says how far off cpu-clock can be.
 */
#pragma once

#include "monitor/counter.h"

struct stopwatch {
    int fds[STOPWATCH_EVENTS];
    /* These are as of the last read. */
    uint64_t counts[STOPWATCH_EVENTS];
    struct interval kernel_times;
    uint64_t running_ns;
};

/* Adds the events to the group, and group_close() frees them. Returns 0 or a negative errno. */
int stopwatch_open(struct stopwatch **opened, const struct planned_group *planned, int leader);
/* Takes a read's times and the stopwatch's part of its counts. Returns the true time running. */
uint64_t stopwatch_running_ns(struct stopwatch *stopwatch, struct interval kernel_times,
                              const uint64_t *counts);
