/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows the processes and threads that the BPF program knows of, and credits their rows. */
#pragma once

#include "monitor/cgroup_slots.h"
#include "monitor/task_rows.h"

enum {
    /* The [processes] section's rows, and those on demand. */
    TASK_TABLES = 2
};

struct task_slots {
    /* The caller sets these, and zeroes the rest. */
    struct bpf *bpf;
    const struct cgroup_slots *cgroups;
    struct task_rows *tables;   /* TASK_TABLES of them */
    const column_list *columns; /* for each of those, in step with the program's */
    uint32_t first_slot, slot_count;
    bool by_thread;
    uint64_t counted_since; /* a task that started before this has done work that is not known */

    struct pool pool;
    TAILQ_HEAD(, task_node) nodes;
    struct table by_id;
    struct task_node **owners; /* by slot, from the first */
    uint32_t slots_reached;
    LIST(struct task_node *) touched, ended;
    size_t ended_before_drain; /* as in struct cgroup_slots */
    uint64_t unsent, checked_at;
    bool may_have_missed_ends;
    uint64_t overflows; /* the caller takes them from here */
};

void task_slots_init(struct task_slots *slots);
void task_slots_free(struct task_slots *slots);
void task_slots_take_notice(struct task_slots *slots, const struct notice *notice);

/* The program has not run for some time. */
void task_slots_note_gap(struct task_slots *slots);

/* As for cgroups. */
bool task_slots_need_drain(const struct task_slots *slots);
void task_slots_begin_drain(struct task_slots *slots);
void task_slots_drain(struct task_slots *slots, unsigned generation);
