/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A way of counting for rows. The monitor has one at a time, and calls it through this table. One
 * that has no use for update_cpu(), begin_read() or the two that poll leaves them NULL.
 */
#pragma once

#include "plan/plan.h"

struct monitor;

struct source_ops {
    const char *name;
    /* The monitor has the plan's counters, and the rows have its columns. Nothing is open yet. */
    void (*apply)(struct monitor *monitor, const struct plan *plan);
    /* One of the CPU's groups has started or stopped, or is about to be closed. */
    void (*update_cpu)(struct monitor *monitor, int cpu);
    /*
     * These bring the rows up to date. The first may add groups to the monitor's batch, and the
     * second comes after the batch has been read.
     */
    void (*begin_read)(struct monitor *monitor);
    void (*end_read)(struct monitor *monitor);
    /* -1, or readable when poll() should not wait for the next request. */
    int (*poll_fd)(const struct monitor *monitor);
    /* Takes the kernel's notices of births and deaths. It is cheap if there are none. */
    void (*poll)(struct monitor *monitor);
    /* When work() is next needed: 0 for at once, or NEVER. */
    uint64_t (*due)(const struct monitor *monitor);
    void (*work)(struct monitor *monitor);
    /* Gives the rows all that it has counted, and frees all that it has. */
    void (*stop)(struct monitor *monitor);
};

/* attribution.c: the system-wide groups count, and a BPF program says for whom. */
extern const struct source_ops bpf_source;
/* cgroup_events.c: each cgroup has groups of its own, so each change needs a new plan. */
extern const struct source_ops events_source;
