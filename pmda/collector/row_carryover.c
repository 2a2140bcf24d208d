/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/row_carryover.h"

#include <stdlib.h>
#include <string.h>

#include "collector/value.h"

enum {
    UNSERVED_MAX = 256
};

struct carried_series *row_carryover_series(struct row_carryover *carryover, struct rows *rows,
                                            const char *name)
{
    struct carried_series *carried;

    list_each (each, &carryover->series)
        if ((*each)->rows == rows && strcmp((*each)->name, name) == 0)
            return *each;
    carried = memory_checked(calloc(1, sizeof(*carried)));
    carried->name = memory_checked(strdup(name));
    carried->rows = rows;
    rows_add_array(rows, &carried->totals, sizeof(struct carried_total));
    rows_each (struct row, row, rows)
        carried_total_at(&carried->totals, row->slot)->is_suspended = true;
    list_add(&carryover->pool, &carryover->series, carried);
    return carried;
}

static void free_series(struct carried_series *carried)
{
    rows_drop_array(carried->rows, &carried->totals);
    free(carried->name);
    free(carried);
}

/* Afterwards each carried total is the whole of the row's. */
static void take_totals(struct carried_series *carried)
{
    const struct series *series = carried->series;

    rows_each (struct row, row, carried->rows) {
        struct carried_total *to = carried_total_at(&carried->totals, row->slot);
        struct row_total total = series ? row_sum_total(series->row_sum, row, row->earlier_sections)
                                        : (struct row_total){0};

        to->is_suspended = !total.is_served;
        if (!total.is_served)
            continue;
        to->amount = amount_in_both_forms(total.amount, to->highest, series->measure);
        to->enabled_ns = total.enabled_ns;
        to->running_ns = total.running_ns;
        to->lacks_value_since = total.has_count ? 0 : row->finished_at;
    }
    carried->series = NULL;
}

/* A total that begins now, or begins again, lacks the row's work so far. */
static void resume(struct carried_total *carried, struct row *row)
{
    if (!row->finished_at)
        row->lost_ns = row->work_ns;
    else if (carried->running_ns == 0)
        carried->lacks_value_since = row->finished_at;
}

/* The new columns may have counts already, which the carried amount makes up for. */
static void continue_totals(const struct series *series, bool has_columns_counts)
{
    const struct row_sum *sum = series->row_sum;

    rows_each (struct row, row, sum->rows) {
        struct carried_total *carried = row_sum_carried(sum, row->slot);
        struct row_total with_columns = row_sum_total(sum, row, row->sections);

        if (with_columns.is_served && carried->is_suspended &&
            (has_columns_counts || row->began_at == 0))
            resume(carried, row);
        if (!has_columns_counts)
            continue;
        carried->amount.whole -= with_columns.amount.whole - carried->amount.whole;
        carried->amount.real -= with_columns.amount.real - carried->amount.real;
        carried->enabled_ns -= with_columns.enabled_ns - carried->enabled_ns;
        carried->running_ns -= with_columns.running_ns - carried->running_ns;
    }
}

static void drop_oldest_unserved(struct row_carryover *carryover)
{
    size_t unserved = 0, kept = 0;

    list_each (carried, &carryover->series)
        if (!(*carried)->series)
            unserved++;
    list_each (carried, &carryover->series) {
        if (!(*carried)->series && unserved > UNSERVED_MAX) {
            free_series(*carried);
            unserved--;
        } else {
            carryover->series.at[kept++] = *carried;
        }
    }
    carryover->series.count = kept;
}

void row_carryover_apply(struct row_carryover *carryover, struct series_set *fresh)
{
    if (carryover->has_applied)
        list_each (carried, &carryover->series)
            take_totals(*carried);
    list_each (each, &fresh->outputs) {
        struct series *series = *each;
        struct carried_series *carried;

        if (!series->row_sum || series->computation || series->refusal)
            continue;
        carried = row_carryover_series(carryover, series->row_sum->rows, series->name);
        carried->series = series;
        series->row_sum->carried = &carried->totals;
        continue_totals(series, carryover->has_applied);
    }
    drop_oldest_unserved(carryover);
    carryover->has_applied = true;
}

void row_carryover_free(struct row_carryover *carryover)
{
    list_each (carried, &carryover->series)
        free_series(*carried);
    pool_free(&carryover->pool);
}
