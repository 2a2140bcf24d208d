/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/task_rows.h"

#include <stdlib.h>
#include <string.h>

#include "common/hash.h"
#include "monitor/slot_sums.h"
#include "monitor/task_row.h"

/*
 * A task is short until it is SHORT_NS old. Once more than SHORT_TASKS_APART short tasks of one
 * command have ended within SHORT_TASKS_NS, as in a build, the further ones share one row.
 */
#define SHORT_NS (10 * SECOND)
#define SHORT_TASKS_NS (60 * SECOND)

enum {
    SHORT_TASKS_APART = 8,
    /* If no client fetches, there is a selection all the same once there are this many. */
    CANDIDATES_MAX = 1 << 16
};

struct candidate {
    struct task task; /* its work_ns is what went to the rest earlier */
    struct slot *sums;
    TAILQ_ENTRY(candidate) link;
};

void task_rows_init(struct task_rows *table)
{
    *table = (struct task_rows){0};
    rows_init(&table->rows);
    TAILQ_INIT(&table->finished);
    TAILQ_INIT(&table->candidates);
}

static bool is_sum_of_tasks(const struct task *task)
{
    return task->unit == TASK_COMMAND || task->unit == TASK_REST;
}

static bool takes_unit(const struct task_rows *table, const struct task *task)
{
    return task->unit == table->choice.unit || is_sum_of_tasks(task) ||
           (task->unit == TASK_THREAD && table->choice.adds_threads);
}

void task_rows_expire(struct task_rows *table)
{
    for (struct task_row *oldest; (oldest = TAILQ_FIRST(&table->finished));) {
        if (!task_row_has_expired(table, oldest))
            break;
        task_row_remove_for_good(table, oldest);
    }
}

static void drop_candidate(struct task_rows *table, struct candidate *candidate)
{
    TAILQ_REMOVE(&table->candidates, candidate, link);
    table_remove(&table->candidates_by_id, &candidate->task.id, sizeof(candidate->task.id));
    free(candidate->task.cgroup);
    free(candidate);
}

/* An added thread's counts are in its process's already. */
static void add_to_rest(struct task_rows *table, const struct task *task, const struct slot *sums)
{
    if (task && task_is_added_thread(table, task))
        return;
    if (!table->rest_sums)
        table->rest_sums = memory_checked(calloc(1, slot_size(table->columns->count)));
    slot_add(table->rest_sums, sums, table->columns->count);
}

static void add_to_candidate(struct task_rows *table, const struct task *task,
                             const struct slot *sums)
{
    struct candidate *candidate = table_get(&table->candidates_by_id, &task->id, sizeof(task->id));
    uint64_t earlier_ns = candidate ? candidate->task.work_ns : task->work_ns;

    if (!candidate) {
        candidate =
            memory_checked(calloc(1, sizeof(*candidate) + slot_size(table->columns->count)));
        candidate->sums = (struct slot *)(candidate + 1);
        candidate->task.id = task->id;
        TAILQ_INSERT_TAIL(&table->candidates, candidate, link);
        table_put(&table->rows.pool, &table->candidates_by_id, &candidate->task.id,
                  sizeof(task->id), candidate);
    }
    task_copy(&candidate->task, task);
    candidate->task.work_ns = earlier_ns;
    slot_add(candidate->sums, sums, table->columns->count);
}

static void add_to_row(struct task_rows *table, struct task_row *row, const struct slot *sums)
{
    rows_credit(&table->rows, &row->row, sums->ran_ns, table->columns, sums->sums, clock_now());
    row->recent_ns += sums->ran_ns;
}

void task_rows_credit(struct task_rows *table, const struct task *task, const column_list *columns,
                      const struct slot *sums)
{
    struct task_row *row;

    if (!table->choice.is_on || (task && !takes_unit(table, task)))
        return;
    table->columns = columns;
    if (task && (row = task_row_update(table, task)))
        add_to_row(table, row, sums);
    else if (task && task_matches(table, task))
        add_to_candidate(table, task, sums);
    else
        add_to_rest(table, task, sums);
}

static struct task command_of(const struct task *task)
{
    struct task sum = {.unit = TASK_COMMAND, .uid = task->uid, .is_work_known = true};

    memcpy(sum.command, task->command, sizeof(sum.command));
    memcpy(sum.process_command, task->process_command, sizeof(sum.command));
    sum.cgroup = task->cgroup;
    sum.id = hash_text(task->command) + 31 * hash_text(task->cgroup ?: "");
    sum.id = hash_bytes(sum.id + task->unit, &task->uid, sizeof(task->uid));
    return sum;
}

static bool is_short(const struct task *task, uint64_t now)
{
    return task->unit != TASK_COMMAND && (task->ended_at ?: now) < task->started_at + SHORT_NS;
}

/* Returns whether the candidate has gone into its command's sum. */
static bool sum_if_common(struct task_rows *table, struct candidate *candidate)
{
    const struct task command = command_of(&candidate->task);
    const unsigned *ended = table_get(&table->short_tasks, &command.id, sizeof(command.id));

    if (!table_get(&table->by_id, &command.id, sizeof(command.id)) &&
        (!ended || *ended <= SHORT_TASKS_APART))
        return false;
    if (!task_is_added_thread(table, &candidate->task))
        task_rows_credit(table, &command, table->columns, candidate->sums);
    drop_candidate(table, candidate);
    return true;
}

static void count_short_task(struct task_rows *table, const struct task *task)
{
    const uint64_t id = command_of(task).id;

    if (clock_now() > table->short_tasks_since + SHORT_TASKS_NS ||
        table->short_tasks.count > CANDIDATES_MAX) {
        pool_free(&table->command_pool);
        table->short_tasks = (struct table){0};
        table->short_tasks_since = clock_now();
    }
    ++*(unsigned *)table_get_or_add(&table->command_pool, &table->short_tasks, &id, sizeof(id),
                                    sizeof(unsigned));
}

void task_rows_end(struct task_rows *table, const struct task *task)
{
    struct task_row *row = task_row_update(table, task);
    struct candidate *candidate = table_get(&table->candidates_by_id, &task->id, sizeof(task->id));

    if (row)
        task_row_finish(table, row, task->ended_at);
    if (candidate)
        candidate->task.ended_at = task->ended_at;
    if ((row || candidate) && is_short(task, task->ended_at)) {
        count_short_task(table, task);
        if (candidate)
            sum_if_common(table, candidate);
    }
    if (table->candidates_by_id.count >= CANDIDATES_MAX)
        task_rows_select(table);
}

/* A row, or else a candidate. */
struct contender {
    uint64_t recent_ns;
    struct task_row *row;
    struct candidate *candidate;
};

typedef LIST(struct contender) contender_list;

static int busiest_first(const void *a, const void *b)
{
    return THREE_WAY(((const struct contender *)b)->recent_ns,
                     ((const struct contender *)a)->recent_ns);
}

static contender_list find_contenders(struct task_rows *table, struct pool *pool, uint64_t now)
{
    contender_list contenders = {0};
    struct candidate *candidate, *next;

    for (candidate = TAILQ_FIRST(&table->candidates); candidate; candidate = next) {
        next = TAILQ_NEXT(candidate, link);
        if (is_short(&candidate->task, now))
            sum_if_common(table, candidate);
    }
    TAILQ_FOREACH (candidate, &table->candidates, link)
        list_add(pool, &contenders, {candidate->sums->ran_ns, NULL, candidate});
    rows_each (struct task_row, row, &table->rows) {
        if (row->recent_ns && row != table->rest)
            list_add(pool, &contenders, {row->recent_ns, row, NULL});
        row->recent_ns = 0;
        if (row->is_retired)
            task_row_remove_for_good(table, row);
    }
    list_sort(&contenders, busiest_first);
    return contenders;
}

/* Returns whether the candidate has got a row. */
static bool admit(struct task_rows *table, const struct candidate *candidate, uint64_t now)
{
    struct task_row *row;

    if (!task_matches(table, &candidate->task))
        return false;
    if (table->by_id.count > table->choice.running_max) {
        table->dropped++;
        return false;
    }
    row = task_row_add(table, &candidate->task);
    add_to_row(table, row, candidate->sums);
    row->recent_ns = 0;
    row->ranked_at = now;
    if (candidate->task.ended_at)
        task_row_finish(table, row, candidate->task.ended_at);
    return true;
}

/*
 * A row stays for as long as a finished one would, so that a slow client sees it too. It then takes
 * no more counts, and is served once more with those that it has.
 */
static void retire_idle_rows(struct task_rows *table, uint64_t now)
{
    rows_each (struct task_row, row, &table->rows) {
        bool must_be_busy = table->choice.top || row->task.unit == TASK_COMMAND;

        if (must_be_busy && row != table->rest && !row->row.finished_at &&
            now > row->ranked_at + table->choice.linger_ns) {
            table_remove(&table->by_id, &row->task.id, sizeof(row->task.id));
            row->is_retired = true;
        }
    }
}

/* Finishing a new row can remove an old one, so the rows are ranked before any is added. */
void task_rows_select(struct task_rows *table)
{
    uint64_t now = clock_now();
    struct pool scratch = {0};
    contender_list contenders = find_contenders(table, &scratch, now);
    size_t top = table->choice.top ?: SIZE_MAX;

    for (size_t i = 0; i < contenders.count && i < top; i++)
        if (contenders.at[i].row)
            contenders.at[i].row->ranked_at = now;
    for (size_t i = 0; i < contenders.count; i++) {
        struct candidate *candidate = contenders.at[i].candidate;

        if (!candidate)
            continue;
        if (i >= top || !admit(table, candidate, now))
            add_to_rest(table, &candidate->task, candidate->sums);
        drop_candidate(table, candidate);
    }
    if (table->rest_sums)
        add_to_row(table, table->rest, table->rest_sums);
    free(table->rest_sums);
    table->rest_sums = NULL;
    retire_idle_rows(table, now);
    rows_settle_idle(&table->rows, now);
    table->selected_at = now;
    pool_free(&scratch);
}

/* A later choice may give the task a row again, whose totals would begin at 0. */
static void remove_unchosen(struct task_rows *table, struct task_row *row)
{
    if (table->choice.is_on_demand)
        task_row_remove(table, row);
    else
        task_row_remove_for_good(table, row);
}

static void clear(struct task_rows *table)
{
    while (!TAILQ_EMPTY(&table->candidates))
        drop_candidate(table, TAILQ_FIRST(&table->candidates));
    rows_each (struct task_row, row, &table->rows)
        remove_unchosen(table, row);
    free(table->rest_sums);
    table->rest_sums = NULL;
    table->rest = NULL;
}

void task_rows_free(struct task_rows *table)
{
    clear(table);
    rows_free(&table->rows);
    pool_free(&table->command_pool);
}

void task_rows_configure(struct task_rows *table, struct task_choice choice)
{
    if (!choice.is_on || choice.unit != table->choice.unit)
        clear(table);
    table->choice = choice;
    rows_each (struct task_row, row, &table->rows)
        if (!takes_unit(table, &row->task) || !task_matches(table, &row->task))
            remove_unchosen(table, row);
    if (choice.is_on && !table->rest) {
        table->selected_at = clock_now();
        table->rest = task_row_add(
            table, &(struct task){.unit = TASK_REST, .uid = NO_OWNER, .is_work_known = true});
    }
}

void task_rows_note_gap(struct task_rows *table)
{
    rows_each (struct task_row, row, &table->rows)
        row->row.is_coverage_unknown |= !row->row.finished_at;
    table->rows.epoch++;
}

void task_rows_end_missing(struct task_rows *table)
{
    rows_each (struct task_row, row, &table->rows) {
        if (row->row.finished_at || task_exists(&row->task))
            continue;
        row->row.is_coverage_unknown = true;
        task_row_finish(table, row, clock_now());
    }
}
