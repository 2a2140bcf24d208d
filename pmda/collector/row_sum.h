/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A series over rows is some columns and their factors. Inline, since a fetch takes thousands. */
#pragma once

#include "collector/series.h"
#include "monitor/task_rows.h"

struct row_term {
    const struct column *column; /* NULL if the kernel refuses the event */
    double factor;
    /* The term applies to a row that is in one of `sections`, and in none of `earlier_sections`. */
    section_set sections, earlier_sections;
};

/* What a row's total had from other columns, or from before a restart. */
struct carried_total {
    struct amount amount;
    double highest; /* as in struct instance_value */
    double enabled_ns, running_ns;
    uint64_t lacks_value_since; /* the row's `finished_at`, if it finished without a value */
    bool is_suspended;          /* only while the series are being built again */
};

struct row_sum {
    struct rows *rows;
    LIST(struct row_term) terms; /* none for a formula */
    struct row_array *carried;   /* NULL for a formula and its inputs */
};

struct row_total {
    bool is_served; /* for this row */
    bool has_count;
    struct amount amount;
    double enabled_ns, running_ns;
};

static inline bool row_term_applies(const struct row_term *term, section_set sections)
{
    return sections & term->sections && !(sections & term->earlier_sections);
}

static inline struct carried_total *carried_total_at(const struct row_array *totals, uint32_t slot)
{
    return (struct carried_total *)totals->at + slot;
}

static inline struct carried_total *row_sum_carried(const struct row_sum *sum, uint32_t slot)
{
    return carried_total_at(sum->carried, slot);
}

/* A moment that was not measured does not take the value from a job that was counted before. */
static inline bool row_term_has_count(const struct row_term *term, const struct row *row,
                                      const struct carried_total *carried)
{
    if (column_has_value(term->column, row))
        return true;
    return row->finished_at && carried->running_ns > 0 && term->column->state != COLUMN_DEAD;
}

/* As if the row had these sections. */
static inline __attribute__((always_inline)) struct row_total
row_sum_total(const struct row_sum *sum, const struct row *row, section_set sections)
{
    const struct carried_total *carried = row_sum_carried(sum, row->slot);
    struct row_total total = {false,
                              !row->finished_at || carried->lacks_value_since != row->finished_at,
                              carried->amount, carried->enabled_ns, carried->running_ns};

    list_each (term, &sum->terms) {
        const struct cell *cell;

        if (!row_term_applies(term, sections))
            continue;
        total.is_served = true;
        total.has_count &= term->column && row_term_has_count(term, row, carried);
        if (!term->column)
            continue;
        cell = column_cell(term->column, row->slot);
        total.amount.whole += cell->counter.total;
        total.amount.real += term->factor * counter_real_total(&cell->counter);
        total.enabled_ns += (double)(int64_t)(cell->counter.enabled_ns + cell->lost_ns);
        total.running_ns += (double)(int64_t)cell->counter.running_ns;
    }
    total.has_count &= total.is_served;
    return total;
}

typedef bool column_test(const struct column *column);

/* Whether any column behind a series or a formula passes the test. */
bool series_has_column(const struct series *series, column_test *test);
/* Only the rows' events that need no counter go on in a pause. */
bool series_stops_in_pause(const struct series *series);
