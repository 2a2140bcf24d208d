/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Rows for some of the machine's processes or threads, and one for all the rest. A task without a
 * row is a candidate: its counts wait until the next selection, which either gives it a row or adds
 * them to the rest. So the rows always add up to the machine.
 */
#pragma once

#include "monitor/rows.h"

enum task_unit {
    TASK_PROCESS,
    TASK_THREAD,
    TASK_COMMAND, /* the sum of one command's short tasks, for one user and cgroup */
    TASK_REST
};

struct task {
    uint64_t id;
    enum task_unit unit;
    uint32_t pid, tid; /* 0 where it has none */
    uint32_t uid;
    char command[COMMAND_SIZE], process_command[COMMAND_SIZE];
    char *cgroup;                  /* its path, or NULL; each copy of a task owns its own */
    uint64_t started_at, ended_at; /* on the monotonic clock */
    uint64_t work_ns;              /* that has been credited so far */
    bool is_work_known;            /* it has been counted from its start */
    bool lacks_threads;            /* some of them may have been counted in the rest */
};

struct task_row {
    struct row row;
    struct task task;
    uint64_t recent_ns;         /* its work since the last selection */
    uint64_t ranked_at;         /* when it was last among the busiest */
    bool is_retired;            /* it goes at the next selection */
    TAILQ_ENTRY(task_row) link; /* among the finished */
};

struct task_choice {
    bool is_on;
    enum task_unit unit;       /* of the rows that add up to the machine */
    bool adds_threads;         /* to the rows of their processes */
    const text_list *commands; /* patterns; with none, every command matches */
    size_t top;                /* how many of the busiest get rows, or 0 for all */
    bool is_on_demand;         /* each demand begins anew, and gets the pids as ids all the same */
    size_t running_max;
    uint64_t linger_ns;
};

struct task_rows {
    struct rows rows;
    struct task_choice choice;
    struct table by_id; /* the running rows */
    struct task_row *rest;
    TAILQ_HEAD(, task_row) finished;
    size_t finished_count;
    uint64_t dropped; /* tasks that had no row or lost it early, for lack of room */

    /* All of these are as of `selected_at`. */
    uint64_t selected_at;
    const column_list *columns; /* in step with the sums */
    TAILQ_HEAD(, candidate) candidates;
    struct table candidates_by_id;
    struct slot *rest_sums;

    /* How many short tasks each command has had since `short_tasks_since`. */
    struct pool command_pool;
    struct table short_tasks;
    uint64_t short_tasks_since;
};

void task_rows_init(struct task_rows *table);
void task_rows_free(struct task_rows *table);
/* The choice's patterns must last until the next call. */
void task_rows_configure(struct task_rows *table, struct task_choice choice);

/* `columns` must stay the same until the next selection. A NULL task stands for the rest. */
void task_rows_credit(struct task_rows *table, const struct task *task, const column_list *columns,
                      const struct slot *sums);
/* All its counts must have been credited. */
void task_rows_end(struct task_rows *table, const struct task *task);
/* Gives rows to the busiest candidates, and brings the rest up to date. */
void task_rows_select(struct task_rows *table);
/* Removes the rows that have lingered for long enough. */
void task_rows_expire(struct task_rows *table);

/* Nothing has counted for the tasks for some time, so their coverage is not known. */
void task_rows_note_gap(struct task_rows *table);
/* Finishes the rows of tasks whose end was missed. */
void task_rows_end_missing(struct task_rows *table);
