/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/task_row.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    FINISHED_MAX = 4096,
    /* An instance's id is its pid if that is free, and else the pid plus a multiple of this. */
    PID_LIMIT = 1 << 22,
    FIRST_ADDED_THREAD = 1 << 30,
    FIRST_COMMAND = 3 << 29,
    REST_ID = INT_MAX - 1
};

bool task_is_added_thread(const struct task_rows *table, const struct task *task)
{
    return task->unit == TASK_THREAD && table->choice.unit == TASK_PROCESS;
}

bool task_matches(const struct task_rows *table, const struct task *task)
{
    if (task->unit == TASK_REST)
        return true;
    /* A task outside the agent's PID namespace has no pid. */
    if (task->unit != TASK_COMMAND && !task->pid)
        return false;
    list_each (pattern, table->choice.commands)
        if (fnmatch(*pattern, task->process_command, 0) == 0)
            return true;
    return !table->choice.commands->count;
}

void task_copy(struct task *to, const struct task *from)
{
    char *cgroup = to->cgroup;

    if (!cgroup || !from->cgroup || strcmp(cgroup, from->cgroup) != 0) {
        free(cgroup);
        cgroup = from->cgroup ? memory_checked(strdup(from->cgroup)) : NULL;
    }
    *to = *from;
    to->cgroup = cgroup;
}

static int wanted_id(const struct task_rows *table, const struct task *task)
{
    switch (task->unit) {
    case TASK_PROCESS:
        return (int)task->pid;
    case TASK_THREAD:
        return (int)task->tid + (task_is_added_thread(table, task) ? FIRST_ADDED_THREAD : 0);
    case TASK_COMMAND:
        return FIRST_COMMAND + (int)(task->id % PID_LIMIT);
    default:
        return REST_ID;
    }
}

/* As in PCP's proc agent, and with a first word that no other instance has. */
static void name_row(struct task_rows *table, struct task_row *row)
{
    const struct task *task = &row->task;
    unsigned reuse = (unsigned)(row->row.instance_id - wanted_id(table, task)) / PID_LIMIT;
    struct pool scratch = {0};
    const char *word = pool_printf(&scratch, "%06u", task->tid ?: task->pid);

    if (task->unit == TASK_COMMAND)
        word = pool_printf(&scratch, "sum%06x", (unsigned)(task->id % PID_LIMIT));
    else if (task_is_added_thread(table, task))
        word = pool_printf(&scratch, "%06u/%s", task->pid, word);
    if (reuse)
        word = pool_printf(&scratch, "%s.%u", word, reuse);
    row_rename(&row->row, pool_printf(&scratch, "%s %s", word, task->command));
    pool_free(&scratch);
}

struct task_row *task_row_add(struct task_rows *table, const struct task *task)
{
    struct task_row *row = (struct task_row *)rows_add(&table->rows, sizeof(*row), "rest", task->id,
                                                       wanted_id(table, task), PID_LIMIT);

    task_copy(&row->task, task);
    if (task->unit != TASK_REST)
        name_row(table, row);
    row->row.sections = row->row.earlier_sections = 1;
    row->row.owner = task->uid;
    row->row.is_counted = true;
    row->row.work_ns = row->row.lost_ns = task->work_ns;
    row->row.is_coverage_unknown = !task->is_work_known || task->lacks_threads;
    rows_begin(&table->rows, &row->row, MAX(task->started_at, table->selected_at));
    rows_serve(&table->rows, &row->row, true);
    table_put(&table->rows.pool, &table->by_id, &row->task.id, sizeof(task->id), row);
    return row;
}

void task_row_remove(struct task_rows *table, struct task_row *row)
{
    if (row->row.finished_at) {
        TAILQ_REMOVE(&table->finished, row, link);
        table->finished_count--;
    } else {
        table_remove(&table->by_id, &row->task.id, sizeof(row->task.id));
    }
    free(row->task.cgroup);
    row->task.cgroup = NULL;
    rows_remove(&table->rows, &row->row);
}

void task_row_remove_for_good(struct task_rows *table, struct task_row *row)
{
    row_withhold_id(&row->row);
    task_row_remove(table, row);
}

bool task_row_has_expired(const struct task_rows *table, const struct task_row *row)
{
    return clock_now() >= row->row.finished_at + table->choice.linger_ns;
}

void task_row_finish(struct task_rows *table, struct task_row *row, uint64_t at)
{
    if (table->finished_count == FINISHED_MAX) {
        struct task_row *oldest = TAILQ_FIRST(&table->finished);

        if (!task_row_has_expired(table, oldest))
            table->dropped++;
        task_row_remove_for_good(table, oldest);
    }
    table_remove(&table->by_id, &row->task.id, sizeof(row->task.id));
    rows_finish(&table->rows, &row->row, at);
    TAILQ_INSERT_TAIL(&table->finished, row, link);
    table->finished_count++;
}

struct task_row *task_row_update(struct task_rows *table, const struct task *task)
{
    struct task_row *row = table_get(&table->by_id, &task->id, sizeof(task->id));
    bool is_renamed;

    if (!row)
        return NULL;
    if (!task_matches(table, task)) {
        task_row_finish(table, row, clock_now());
        return NULL;
    }
    is_renamed = strcmp(row->task.command, task->command) != 0;
    task_copy(&row->task, task);
    row->row.owner = task->uid;
    row->row.is_coverage_unknown |= task->lacks_threads;
    if (is_renamed)
        name_row(table, row);
    return row;
}

bool task_exists(const struct task *task)
{
    return !task->pid || getpgid((pid_t)(task->tid ?: task->pid)) >= 0 || errno != ESRCH;
}
