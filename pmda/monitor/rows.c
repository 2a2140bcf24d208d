/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/rows.h"

#include <assert.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A client that fetches at least this often never sees one id stand for two rows in turn. */
#define REMOVED_NS (300 * SECOND)
/* Coverage is rounded to this, so that the microseconds of a regrouping leave a total whole. */
#define COVERAGE_STEPS 1e4

enum {
    REMOVED_MAX = 1 << 16
};

void rows_init(struct rows *rows)
{
    *rows = (struct rows){0};
    TAILQ_INIT(&rows->removed);
}

static void free_row(struct row *row)
{
    free(row->name);
    free(row->alias);
    if (row->earlier)
        list_each (run, row->earlier)
            free(run->totals);
    free(row->earlier);
    free(row);
}

static void forget_removed(struct rows *rows, struct row *row)
{
    TAILQ_REMOVE(&rows->removed, row, removed_link);
    rows->removed_count--;
    table_remove(&rows->by_instance_id, &row->instance_id, sizeof(row->instance_id));
    free_row(row);
}

/* Leaves room for one more. */
static void forget_oldest_removed(struct rows *rows)
{
    for (struct row *oldest; (oldest = TAILQ_FIRST(&rows->removed));) {
        if (rows->removed_count < REMOVED_MAX && clock_now() < oldest->hidden_at + REMOVED_NS)
            break;
        forget_removed(rows, oldest);
    }
}

void rows_free(struct rows *rows)
{
    rows_set_columns(rows, &(member_list){0}, TARGET_SYSTEM);
    rows_free_retired(rows);
    assert(!rows->arrays.count);
    rows_each (struct row, row, rows)
        free_row(row);
    for (struct row *row = TAILQ_FIRST(&rows->removed), *next; row; row = next) {
        next = TAILQ_NEXT(row, removed_link);
        free_row(row);
    }
    free(rows->at);
    free(rows->used);
    pool_free(&rows->pool);
}

void rows_add_array(struct rows *rows, struct row_array *array, size_t item_size)
{
    *array = (struct row_array){memory_checked(calloc(rows->room + 1, item_size)), item_size};
    list_add(&rows->pool, &rows->arrays, array);
}

void rows_drop_array(struct rows *rows, struct row_array *array)
{
    list_each (each, &rows->arrays)
        if (*each == array)
            *each = rows->arrays.at[--rows->arrays.count];
    free(array->at);
}

static void clear_cell(struct column *column, uint32_t slot)
{
    *column_cell(column, slot) =
        (struct cell){.counter = {.state = TOTAL_CURRENT, .has_run = true, .is_cell = true}};
}

static struct column **find_column(const column_list *columns, const struct member *member)
{
    list_each (column, columns)
        if (memcmp(&(*column)->key, &member->key, sizeof(member->key)) == 0)
            return column;
    return NULL;
}

struct column *rows_column(const struct rows *rows, const struct member *member)
{
    struct column **found = member ? find_column(&rows->columns, member) : NULL;

    return found ? *found : NULL;
}

/* Takes the member's column out of the retired ones, or else makes one. */
static struct column *column_for(struct rows *rows, const struct member *member)
{
    struct column **found = find_column(&rows->retired_columns, member), *column;

    if (found) {
        column = *found;
        *found = rows->retired_columns.at[--rows->retired_columns.count];
        return column;
    }
    column = memory_checked(calloc(1, sizeof(*column)));
    column->key = member->key;
    rows_add_array(rows, &column->cells, sizeof(struct cell));
    for (uint32_t slot = 0; slot < rows->count; slot++)
        clear_cell(column, slot);
    return column;
}

void rows_set_columns(struct rows *rows, const member_list *members, enum target_kind target)
{
    list_each (column, &rows->columns)
        list_add(&rows->pool, &rows->retired_columns, *column);
    rows->columns.count = 0;
    list_each (member, members) {
        struct column *column = (*member)->sections[target] ? column_for(rows, *member) : NULL;

        if (!column)
            continue;
        column->sections = (*member)->sections[target];
        list_add(&rows->pool, &rows->columns, column);
    }
}

void rows_free_retired(struct rows *rows)
{
    list_each (column, &rows->retired_columns) {
        rows_drop_array(rows, &(*column)->cells);
        free(*column);
    }
    rows->retired_columns.count = 0;
}

static void grow(struct rows *rows)
{
    uint32_t room = MAX(2 * rows->room, 64);

    rows->at = memory_checked(reallocarray(rows->at, room, sizeof(*rows->at)));
    rows->used = memory_checked(reallocarray(rows->used, room / 64, sizeof(*rows->used)));
    memset(rows->used + rows->room / 64, 0, (room - rows->room) / 8);
    list_each (array, &rows->arrays)
        (*array)->at = memory_checked(reallocarray((*array)->at, room, (*array)->item_size));
    rows->room = room;
}

/* Takes the lowest free slot, so that the table is short again after a burst. */
static uint32_t take_slot(struct rows *rows)
{
    uint32_t word = 0, slot;

    while (word < rows->room / 64 && rows->used[word] == UINT64_MAX)
        word++;
    if (word == rows->room / 64)
        grow(rows);
    slot = 64 * word + (uint32_t)__builtin_ctzll(~rows->used[word]);
    rows->used[word] |= (uint64_t)1 << slot % 64;
    rows->count = MAX(rows->count, slot + 1);
    return slot;
}

static bool is_removed(const struct rows *rows, const struct row *row)
{
    return rows_find(rows, row_handle(row)) != row;
}

/* pmlogger looks up names only when the ids change, so an id must not pass to another name. */
static int free_instance_id(struct rows *rows, uint64_t identity, int id, int id_step)
{
    for (struct row *owner; (owner = table_get(&rows->by_instance_id, &id, sizeof(id)));) {
        if (is_removed(rows, owner) && owner->identity == identity && !owner->is_id_withheld)
            forget_removed(rows, owner);
        else
            id = (int)(((int64_t)id + id_step) % INT_MAX);
    }
    return id;
}

void row_rename(struct row *row, const char *name)
{
    free(row->name);
    row->name = memory_checked(strdup(name));
}

const char *row_known_name(const struct row *row)
{
    return row->alias ? strchr(row->alias, ' ') + 1 : NULL;
}

void row_set_known_name(struct row *row, const char *name)
{
    struct pool scratch = {0};

    assert(!row->alias);
    row->alias = memory_checked(strdup(pool_printf(&scratch, "%d %s", row->instance_id, name)));
    pool_free(&scratch);
}

/* 0 stands for no row, so it is skipped at a wrap. */
static uint32_t next_serial(struct rows *rows)
{
    rows->last_serial++;
    if (!rows->last_serial)
        rows->last_serial = 1;
    return rows->last_serial;
}

struct row *rows_add(struct rows *rows, size_t size, const char *name, uint64_t identity,
                     int wanted_id, int id_step)
{
    struct row *row = memory_checked(calloc(1, size));

    forget_oldest_removed(rows);
    row->instance_id = free_instance_id(rows, identity, wanted_id, id_step);
    row->identity = identity;
    row_rename(row, name);
    row->slot = take_slot(rows);
    row->serial = next_serial(rows);
    row->changed_in = rows->changes;
    rows->at[row->slot] = row;
    table_put(&rows->pool, &rows->by_instance_id, &row->instance_id, sizeof(int), row);
    list_each (array, &rows->arrays)
        memset((char *)(*array)->at + row->slot * (*array)->item_size, 0, (*array)->item_size);
    list_each (column, &rows->columns)
        clear_cell(*column, row->slot);
    return row;
}

void rows_serve(struct rows *rows, struct row *row, bool is_served)
{
    if (is_served == row->is_served)
        return;
    row->is_served = is_served;
    if (is_served) {
        rows->served++;
        row->first_served_at = row->first_served_at ?: clock_now();
    } else {
        rows->served--;
        row->hidden_at = clock_now();
    }
}

void rows_remove(struct rows *rows, struct row *row)
{
    rows_serve(rows, row, false);
    rows->at[row->slot] = NULL;
    rows->used[row->slot / 64] &= ~((uint64_t)1 << row->slot % 64);
    while (rows->count && !rows->at[rows->count - 1])
        rows->count--;
    forget_oldest_removed(rows);
    row->changed_in = rows->changes;
    TAILQ_INSERT_TAIL(&rows->removed, row, removed_link);
    rows->removed_count++;
    /* A row that was never served has no id to keep. The others are in the order of hidden_at. */
    if (row->hidden_at)
        row->hidden_at = clock_now();
    else
        forget_removed(rows, row);
}

static void update_state(const struct column *column, struct cell *cell)
{
    struct counter *counter = &cell->counter;

    if (counter->enabled_ns && !counter->running_ns)
        counter->state = TOTAL_NONE;
    else if (counter->missed_ns > column->rotation.stall_limit_ns)
        counter->state = TOTAL_STALLED;
    else
        counter->state = TOTAL_CURRENT;
}

void rows_credit(struct rows *rows, struct row *row, uint64_t ran_ns, const column_list *columns,
                 const struct event_sums *sums, uint64_t now)
{
    bool has_missed_time = false;
    uint64_t lost_ns = 0;

    for (size_t i = 0; i < columns->count; i++) {
        const struct column *column = columns->at[i];
        struct cell *cell = column ? column_cell(column, row->slot) : NULL;

        if (!cell)
            continue;
        counter_add(&cell->counter, sums[i].count,
                    (struct interval){sums[i].enabled_ns, sums[i].enabled_ns - sums[i].missed_ns},
                    &column->rotation);
        cell->lost_ns += sums[i].lost_ns;
        update_state(column, cell);
        has_missed_time |= cell->counter.missed_ns != 0;
        if (column->sections & row->sections)
            lost_ns = MAX(lost_ns, sums[i].lost_ns);
    }
    row->work_ns += ran_ns;
    row->lost_ns += lost_ns;
    row->has_totals |= ran_ns > 0;
    row->credited_at = now;
    row->changed_in = rows->changes;
    if (has_missed_time && !row->has_missed_time) {
        row->has_missed_time = true;
        list_add(&rows->pool, &rows->with_missed_time, row_handle(row));
    }
}

/* Returns whether some cell must wait for longer. One that has never run has nothing to go by. */
static bool settle_if_idle(struct rows *rows, struct row *row, uint64_t idle_ns)
{
    bool waits = false;

    list_each (column, &rows->columns) {
        struct cell *cell = column_cell(*column, row->slot);

        if (!cell->counter.missed_ns || !cell->counter.running_ns)
            continue;
        if (idle_ns <= (*column)->rotation.stall_limit_ns) {
            waits = true;
            continue;
        }
        counter_settle(&cell->counter);
        update_state(*column, cell);
        row->changed_in = rows->changes;
    }
    return waits;
}

void rows_settle_idle(struct rows *rows, uint64_t now)
{
    size_t kept = 0;

    list_each (handle, &rows->with_missed_time) {
        struct row *row = rows_find(rows, *handle);

        if (!row)
            continue;
        row->has_missed_time = settle_if_idle(rows, row, now - row->credited_at);
        if (row->has_missed_time)
            rows->with_missed_time.at[kept++] = *handle;
    }
    rows->with_missed_time.count = kept;
}

/* To the millisecond, so that it takes few digits in text. */
static double seconds_since_epoch(uint64_t at)
{
    struct timespec now;
    double ago = (double)(int64_t)(clock_now() - at) / SECOND;

    clock_gettime(CLOCK_REALTIME, &now);
    return round(((double)now.tv_sec + (double)now.tv_nsec / SECOND - ago) * 1e3) / 1e3;
}

void rows_finish(struct rows *rows, struct row *row, uint64_t at)
{
    settle_if_idle(rows, row, NEVER);
    list_each (column, &rows->columns) {
        struct cell *cell = column_cell(*column, row->slot);

        if ((cell->lost_ns || row->is_coverage_unknown) && !cell->counter.running_ns)
            cell->counter.state = TOTAL_NONE;
    }
    if (!row->finished_at) {
        row->finished_at = at;
        row->end_time = seconds_since_epoch(at);
    }
    row->changed_in = rows->changes;
}

void rows_begin(struct rows *rows, struct row *row, uint64_t at)
{
    if (!row->finished_at)
        row->began_at = at;
    list_each (column, &rows->columns)
        update_state(*column, column_cell(*column, row->slot));
    row->finished_at = 0;
    row->start_time = at ? seconds_since_epoch(at) : 0;
    row->end_time = 0;
    row->changed_in = rows->changes;
}

struct earlier_run *row_add_earlier_run(struct row *row)
{
    struct earlier_runs *runs = row->earlier ?: memory_checked(calloc(1, sizeof(*runs)));

    row->earlier = runs;
    if (runs->count == EARLIER_RUNS_MAX) {
        free(runs->at[0].totals);
        list_drop_first(runs, 1);
    }
    runs->at[runs->count++] = (struct earlier_run){0};
    return list_last(runs);
}

struct earlier_run *row_earlier_run(const struct row *row, uint64_t cgroup_id)
{
    if (row->earlier)
        list_each (run, row->earlier)
            if (run->cgroup_id >= cgroup_id)
                return run;
    return NULL;
}

double row_coverage_since(const struct row *row, uint64_t work_ns, uint64_t lost_ns)
{
    double work = (double)(row->work_ns - work_ns), lost = (double)(row->lost_ns - lost_ns);

    if (row->is_coverage_unknown)
        return NAN;
    return work > 0 ? round((1 - fmin(lost / work, 1)) * COVERAGE_STEPS) / COVERAGE_STEPS : 1;
}

double row_coverage(const struct row *row)
{
    return row_coverage_since(row, 0, 0);
}
