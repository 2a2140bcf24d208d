/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The totals of things that come and go, such as cgroups. The plan decides the columns, one for
 * each event. Rows are added and removed in place, and each keeps its slot for as long as it lasts.
 */
#pragma once

#include <sys/queue.h>

#include "monitor/bpf_layout.h"
#include "monitor/counter.h"

/* One event's total for one row, over all CPUs. */
struct cell {
    struct counter counter;
    uint64_t lost_ns; /* for how long the row ran while the event was not counted for it */
};

/* An item for each slot. It grows with the table, and a new row's item is zeroed. */
struct row_array {
    void *at;
    size_t item_size;
};

enum column_state {
    COLUMN_COUNTING,
    COLUMN_OFF,  /* it is paused, or not open on some CPU, so running rows have no value */
    COLUMN_SHED, /* likewise, because of [agent] max_overhead */
    COLUMN_DEAD  /* its event does not advance, so no row's total can be trusted */
};

struct column {
    struct member_key key;
    section_set sections; /* that want it */
    enum column_state state;
    bool stops_in_pause;
    struct rotation rotation; /* the slowest of its groups' */
    struct row_array cells;
};

typedef LIST(struct column *) column_list;

#define NO_OWNER UINT32_MAX

enum {
    /* Every sample of an archive repeats them. Slurm requeues a job five times by default. */
    EARLIER_RUNS_MAX = 7
};

/* An earlier cgroup of a row's path. Its totals include those of the cgroups before it. */
struct earlier_run {
    uint64_t cgroup_id; /* 0 after a restart */
    uint64_t number;    /* from 1 */
    uint64_t work_ns, lost_ns;
    double start_time, end_time, coverage; /* its own */
    char *totals;                          /* " NAME=TOTAL" for each series that had a value */
};

/* The latest ones, oldest first. There is at least one. */
struct earlier_runs {
    size_t count;
    struct earlier_run at[EARLIER_RUNS_MAX];
};

struct row {
    section_set sections; /* that choose it */
    int instance_id;
    bool is_served;
    bool is_counted;      /* a row that waits for room may be counted without being served */
    bool has_totals;      /* some of its work has been counted, perhaps before a restart */
    bool has_missed_time; /* some cell's total still lacks an estimate */
    bool is_coverage_unknown;
    bool is_id_withheld; /* even from a later row with the same identity */
    uint32_t owner;      /* the user who may see it, if it is not for all to see */
    uint32_t slot;
    uint32_t serial;              /* tells it from the earlier rows of its slot; never 0 */
    section_set earlier_sections; /* those that it had when the series were built */
    /* On the monotonic clock. Its totals were 0 at `began_at`, which is 0 if that is not known. */
    uint64_t began_at, finished_at, credited_at, first_served_at, hidden_at;
    double start_time, end_time; /* began_at and finished_at as Unix times, or 0 */
    uint64_t work_ns;            /* its CPU time */
    uint64_t lost_ns;            /* the part of that which some total lacks */
    uint64_t changed_in;         /* the table's `changes` when it last changed */
    uint64_t identity;           /* a later row with the same one may have its instance id */
    char *name;
    char *alias;                  /* its instance in perfevent.status.cgroup.named, or NULL */
    struct earlier_runs *earlier; /* NULL if there were none */
    TAILQ_ENTRY(row) removed_link;
};

/* Finds a row if it is still there. */
struct row_handle {
    uint32_t slot, serial;
};

typedef LIST(struct row_handle) row_handle_list;

struct rows {
    struct pool pool;
    struct row **at; /* by slot; NULL for a free one */
    uint32_t count;  /* no slot from here on is in use */
    uint32_t room, last_serial;
    uint64_t *used; /* a bit for each slot */
    size_t served;
    uint64_t changes; /* its user may increase it, to find the rows that change from then on */
    unsigned epoch;   /* no interval spans a change of it */
    column_list columns, retired_columns;
    LIST(struct row_array *) arrays;
    row_handle_list with_missed_time;
    /* Called when all of a row's totals are from this cgroup or earlier ones. May be NULL. */
    void (*note_earlier_runs)(const struct rows *rows, struct row *row, uint64_t cgroup_id);
    const void *earlier_runs_state;
    /* Removed rows keep their names and ids for a while, oldest first. */
    TAILQ_HEAD(removed_rows, row) removed;
    size_t removed_count;
    struct table by_instance_id; /* of both kinds */
};

void rows_init(struct rows *rows);
void rows_free(struct rows *rows);

/* The array must stay where it is until it is dropped. */
void rows_add_array(struct rows *rows, struct row_array *array, size_t item_size);
void rows_drop_array(struct rows *rows, struct row_array *array);

/* Keeps the cells of the members that had a column. The others' last until rows_free_retired(). */
void rows_set_columns(struct rows *rows, const member_list *members, enum target_kind target);
void rows_free_retired(struct rows *rows);
/* NULL if the member has none. */
struct column *rows_column(const struct rows *rows, const struct member *member);

/*
 * `size` is that of the caller's struct, which begins with a row. Its id is the first of
 * `wanted_id`, `wanted_id + id_step`, ... that no other identity has had lately. It is not served
 * yet.
 */
struct row *rows_add(struct rows *rows, size_t size, const char *name, uint64_t identity,
                     int wanted_id, int id_step);
void row_rename(struct row *row, const char *name);
/* What people call it, which its alias holds; NULL if that is not known. It is set only once. */
const char *row_known_name(const struct row *row);
void row_set_known_name(struct row *row, const char *name);
void rows_serve(struct rows *rows, struct row *row, bool is_served);
void rows_remove(struct rows *rows, struct row *row);

/* `sums` has an item for each of `columns`, of which any may be NULL. */
void rows_credit(struct rows *rows, struct row *row, uint64_t ran_ns, const column_list *columns,
                 const struct event_sums *sums, uint64_t now);
/* Estimates the missed time of rows that have stopped running, as no later count will cover it. */
void rows_settle_idle(struct rows *rows, uint64_t now);
/* The row's counts must be complete. */
void rows_finish(struct rows *rows, struct row *row, uint64_t at);
/* `at` is 0 if it is not known. A finished row runs again, and its totals go on. */
void rows_begin(struct rows *rows, struct row *row, uint64_t at);

/* The new last one is zeroed. The oldest may have to make room. */
struct earlier_run *row_add_earlier_run(struct row *row);
/* The first whose totals include the cgroup's, or NULL. */
struct earlier_run *row_earlier_run(const struct row *row, uint64_t cgroup_id);

/* The share of its work that its totals include, or NAN. */
double row_coverage(const struct row *row);
/* The same, for the work since it had done and lost so much. */
double row_coverage_since(const struct row *row, uint64_t work_ns, uint64_t lost_ns);

static inline struct cell *column_cell(const struct column *column, uint32_t slot)
{
    return (struct cell *)column->cells.at + slot;
}

/* Call it before removing a row that may come back from 0, so that no total falls under one id. */
static inline void row_withhold_id(struct row *row)
{
    row->is_id_withheld = true;
}

static inline struct row_handle row_handle(const struct row *row)
{
    return row ? (struct row_handle){row->slot, row->serial} : (struct row_handle){0};
}

static inline struct row *rows_find(const struct rows *rows, struct row_handle handle)
{
    struct row *row = handle.slot < rows->count ? rows->at[handle.slot] : NULL;

    return row && row->serial == handle.serial ? row : NULL;
}

/* Whether the cell's total may be served. */
static inline bool column_has_value(const struct column *column, const struct row *row)
{
    if (column_cell(column, row->slot)->counter.state != TOTAL_CURRENT)
        return false;
    return column->state == COLUMN_COUNTING || (row->finished_at && column->state != COLUMN_DEAD);
}

/* The body may remove the row. */
#define rows_each(type, each, rows)                                                                \
    for (uint32_t slot_ = 0; slot_ < (rows)->count; slot_++)                                       \
        for (__typeof__(type) *(each) = (void *)(rows)->at[slot_]; (each); (each) = NULL)
