/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps the events that the BPF program reads on each CPU in step with the monitor's groups. */
#pragma once

#include "monitor/bpf.h"
#include "monitor/group.h"
#include "monitor/rows.h"

struct monitor;

/* One of the program's columns. */
struct program_column {
    struct member_key key;
    const char *name; /* in the pool of the plan */
    bool is_topdown;  /* reading any of these makes Intel's driver update all of them */
    bool is_shed;
    /* As of the last cpu_columns_check(). */
    enum column_state state;
    bool stops_in_pause;
    struct rotation rotation;
};

struct cpu_columns {
    struct bpf *bpf;
    LIST(struct program_column) columns;
    int cpu_count;
    struct column_on_cpu *on_cpus; /* by CPU and column */
    bool *is_active;               /* by CPU */
    unsigned generation;
    bool is_detached; /* no CPU is to be active */
};

/* Members of one group come together, so that one read of its times serves all. */
void cpu_columns_init(struct cpu_columns *cpus, struct pool *pool, struct bpf *bpf, int cpu_count,
                      const struct plan *plan);
/* Finds the counters in a new plan, which must have the same columns. */
void cpu_columns_apply(struct cpu_columns *cpus, const struct monitor *monitor,
                       const struct plan *plan);
/* Gives the program the CPU's events, and makes a CPU with any active. Returns 0 or -errno. */
int cpu_columns_update(struct cpu_columns *cpus, int cpu);
/* Every CPU passes from the old program to this one, with no gap. It must be updated afterwards. */
void cpu_columns_take_over(struct cpu_columns *cpus, struct cpu_columns *old);
void cpu_columns_stop(struct cpu_columns *cpus, int cpu);

/* Flushes every CPU, and returns the generation that they have left. */
unsigned cpu_columns_flush(struct cpu_columns *cpus, struct monitor *monitor);
/* Adds to the monitor's batch the groups that the program's last readings cast doubt on. */
void cpu_columns_want_doubtful(struct cpu_columns *cpus, struct monitor *monitor);
/* Works out each column's state. */
void cpu_columns_check(struct cpu_columns *cpus);
