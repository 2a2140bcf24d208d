/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One BPF program from its load to its unload, and the drains that move its counts to the rows. */
#pragma once

#include "monitor/cgroup_slots.h"
#include "monitor/cpu_columns.h"
#include "monitor/monitor.h"
#include "monitor/overhead.h"

struct loaded_program {
    struct pool pool;
    struct bpf *bpf;
    uint64_t layout_id; /* of all that cannot change while it is loaded */
    struct cpu_columns cpus;
    column_list columns[TARGET_KINDS]; /* the rows', in step with its own; NULL for one they lack */
    struct cgroup_slots cgroups;
    struct task_slots tasks; /* its slot_count is 0 if they are not counted */
    struct overhead overhead;
    bool has_spent_allowance;
    uint64_t spent_ns, skipped_switches; /* that the attribution's totals have */
};

/*
 * It is to replace the monitor's program, if any. NULL, with the attribution's error, on failure.
 */
struct loaded_program *loaded_program_load(struct monitor *monitor, const struct plan *plan);
/* Whether the plan's columns and cgroups are those that the program was loaded for. */
bool loaded_program_suits(const struct loaded_program *program, const struct monitor *monitor,
                          const struct plan *plan);
/* The program must suit the plan. */
void loaded_program_apply(struct monitor *monitor, struct loaded_program *program,
                          const struct plan *plan);
/* The rows keep all that the program counted. */
void loaded_program_unload(struct monitor *monitor, struct loaded_program *program);

void loaded_program_read_notices(struct loaded_program *program);
bool loaded_program_needs_drain(const struct loaded_program *program);
void loaded_program_drain(struct monitor *monitor, struct loaded_program *program);
/* Tells the rows that the program has been detached, or that it measures their work again. */
void loaded_program_set_measured(struct monitor *monitor, struct loaded_program *program,
                                 bool is_measured);
