/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/task_rows.h"

#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/hash.h"
#include "monitor/slot_sums.h"

/* A task is short until it is this old. A command that ends enough of them in a minute is summed.
 */
#define SHORT_NS (10 * SECOND)
#define SHORT_TASKS_NS (60 * SECOND)

enum {
    SHORT_TASKS_APART = 8,
    FINISHED_MAX = 4096,
    /* If no client fetches, there is a selection all the same once there are this many. */
    CANDIDATES_MAX = 1 << 16,
    /* An instance's id is its pid if that is free, and else the pid plus a multiple of this. */
    PID_LIMIT = 1 << 22,
    FIRST_ADDED_THREAD = 1 << 30,
    FIRST_COMMAND = 3 << 29,
    REST_ID = INT_MAX - 1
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

static bool is_added_thread(const struct task_rows *table, const struct task *task)
{
    return task->unit == TASK_THREAD && table->choice.unit == TASK_PROCESS;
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

/* A task outside the agent's PID namespace has no pid. */
static bool matches(const struct task_rows *table, const struct task *task)
{
    if (task->unit == TASK_REST)
        return true;
    if (task->unit != TASK_COMMAND && !task->pid)
        return false;
    list_each (pattern, table->choice.commands)
        if (fnmatch(*pattern, task->process_command, 0) == 0)
            return true;
    return !table->choice.commands->count;
}

static void copy_task(struct task *to, const struct task *from)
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
        return (int)task->tid + (is_added_thread(table, task) ? FIRST_ADDED_THREAD : 0);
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
    else if (is_added_thread(table, task))
        word = pool_printf(&scratch, "%06u/%s", task->pid, word);
    if (reuse)
        word = pool_printf(&scratch, "%s.%u", word, reuse);
    row_rename(&row->row, pool_printf(&scratch, "%s %s", word, task->command));
    pool_free(&scratch);
}

static struct task_row *add_row(struct task_rows *table, const struct task *task)
{
    struct task_row *row = (struct task_row *)rows_add(&table->rows, sizeof(*row), "rest", task->id,
                                                       wanted_id(table, task), PID_LIMIT);

    copy_task(&row->task, task);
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

static void remove_row(struct task_rows *table, struct task_row *row)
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

static void remove_row_for_good(struct task_rows *table, struct task_row *row)
{
    row_withhold_id(&row->row);
    remove_row(table, row);
}

static bool has_expired(const struct task_rows *table, const struct task_row *row)
{
    return clock_now() >= row->row.finished_at + table->choice.linger_ns;
}

static void finish_row(struct task_rows *table, struct task_row *row, uint64_t at)
{
    if (table->finished_count == FINISHED_MAX) {
        table->dropped += !has_expired(table, TAILQ_FIRST(&table->finished));
        remove_row_for_good(table, TAILQ_FIRST(&table->finished));
    }
    table_remove(&table->by_id, &row->task.id, sizeof(row->task.id));
    rows_finish(&table->rows, &row->row, at);
    TAILQ_INSERT_TAIL(&table->finished, row, link);
    table->finished_count++;
}

void task_rows_expire(struct task_rows *table)
{
    for (struct task_row *oldest; (oldest = TAILQ_FIRST(&table->finished));) {
        if (!has_expired(table, oldest))
            break;
        remove_row_for_good(table, oldest);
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
    if (task && is_added_thread(table, task))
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
    copy_task(&candidate->task, task);
    candidate->task.work_ns = earlier_ns;
    slot_add(candidate->sums, sums, table->columns->count);
}

static void add_to_row(struct task_rows *table, struct task_row *row, const struct slot *sums)
{
    rows_credit(&table->rows, &row->row, sums->ran_ns, table->columns, sums->sums, clock_now());
    row->recent_ns += sums->ran_ns;
}

/* A process keeps its row through an exec, unless its new command does not match. */
static struct task_row *running_row(struct task_rows *table, const struct task *task)
{
    struct task_row *row = table_get(&table->by_id, &task->id, sizeof(task->id));
    bool is_renamed = row && strcmp(row->task.command, task->command) != 0;

    if (!row)
        return NULL;
    if (!matches(table, task)) {
        finish_row(table, row, clock_now());
        return NULL;
    }
    copy_task(&row->task, task);
    row->row.owner = task->uid;
    row->row.is_coverage_unknown |= task->lacks_threads;
    if (is_renamed)
        name_row(table, row);
    return row;
}

void task_rows_credit(struct task_rows *table, const struct task *task, const column_list *columns,
                      const struct slot *sums)
{
    struct task_row *row;

    if (!table->choice.is_on || (task && !takes_unit(table, task)))
        return;
    table->columns = columns;
    if (task && (row = running_row(table, task)))
        add_to_row(table, row, sums);
    else if (task && matches(table, task))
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
    if (!is_added_thread(table, &candidate->task))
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
    struct task_row *row = running_row(table, task);
    struct candidate *candidate = table_get(&table->candidates_by_id, &task->id, sizeof(task->id));

    if (row)
        finish_row(table, row, task->ended_at);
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
    TAILQ_FOREACH(candidate, &table->candidates, link)
    list_add(pool, &contenders, {candidate->sums->ran_ns, NULL, candidate});
    rows_each (struct task_row, row, &table->rows) {
        if (row->recent_ns && row != table->rest)
            list_add(pool, &contenders, {row->recent_ns, row, NULL});
        row->recent_ns = 0;
        if (row->is_retired)
            remove_row_for_good(table, row);
    }
    list_sort(&contenders, busiest_first);
    return contenders;
}

/* NULL if there is no room. */
static struct task_row *admit(struct task_rows *table, const struct candidate *candidate)
{
    struct task_row *row;

    if (table->by_id.count > table->choice.running_max) {
        table->dropped++;
        return NULL;
    }
    row = add_row(table, &candidate->task);
    add_to_row(table, row, candidate->sums);
    row->recent_ns = 0;
    if (candidate->task.ended_at)
        finish_row(table, row, candidate->task.ended_at);
    return row;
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
        struct task_row *row = candidate && i < top && matches(table, &candidate->task)
                                   ? admit(table, candidate)
                                   : NULL;

        if (row)
            row->ranked_at = now;
        else if (candidate)
            add_to_rest(table, &candidate->task, candidate->sums);
        if (candidate)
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

static void clear(struct task_rows *table)
{
    while (!TAILQ_EMPTY(&table->candidates))
        drop_candidate(table, TAILQ_FIRST(&table->candidates));
    rows_each (struct task_row, row, &table->rows)
        remove_row(table, row);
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
        if (!takes_unit(table, &row->task) || !matches(table, &row->task))
            remove_row(table, row);
    if (choice.is_on && !table->rest) {
        table->selected_at = clock_now();
        table->rest = add_row(
            table, &(struct task){.unit = TASK_REST, .uid = NO_OWNER, .is_work_known = true});
    }
}

bool task_exists(const struct task *task)
{
    return !task->pid || getpgid((pid_t)(task->tid ?: task->pid)) >= 0 || errno != ESRCH;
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
        finish_row(table, row, clock_now());
    }
}
