/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One task's row: its instance id and name, and its end. task_rows.c decides which tasks get one.
 */
#pragma once

#include "monitor/task_rows.h"

/* Whether it is a thread that is served beside its process, which has the thread's counts too. */
bool task_is_added_thread(const struct task_rows *table, const struct task *task);
/* Whether the table's patterns choose its command. */
bool task_matches(const struct task_rows *table, const struct task *task);
/* `to` must be zeroed, or hold an earlier copy. */
void task_copy(struct task *to, const struct task *from);
/* Whether the agent can see a task with its id. A later task may have taken that. */
bool task_exists(const struct task *task);

struct task_row *task_row_add(struct task_rows *table, const struct task *task);
/*
 * Brings the task's running row up to date, and returns it, or NULL. A process keeps its row
 * through an exec, unless its new command does not match.
 */
struct task_row *task_row_update(struct task_rows *table, const struct task *task);
/* The oldest finished row may be removed to make room. */
void task_row_finish(struct task_rows *table, struct task_row *row, uint64_t at);
bool task_row_has_expired(const struct task_rows *table, const struct task_row *row);
void task_row_remove(struct task_rows *table, struct task_row *row);
/* A later row of the same task gets another instance id. */
void task_row_remove_for_good(struct task_rows *table, struct task_row *row);
