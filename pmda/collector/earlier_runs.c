/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/earlier_runs.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Before the first series are built, the carried totals are those that were saved. */
static void write_total(FILE *stream, const struct row_carryover *carryover,
                        const struct carried_series *carried, const struct row *row)
{
    const struct carried_total *kept = (const struct carried_total *)carried->totals.at + row->slot;
    struct row_total total = {.has_count = !carryover->has_applied && !kept->is_suspended,
                              .amount = kept->amount};

    if (carried->series)
        total = row_sum_total(carried->series->row_sum, row, row->earlier_sections);
    if (!total.has_count)
        return;
    if (carried->series && carried->series->measure == MEASURE_WHOLE)
        fprintf(stream, " %s=%" PRIu64, carried->name, total.amount.whole & INT64_MAX);
    else
        fprintf(stream, " %s=%.17g", carried->name, fmax(total.amount.real, kept->highest));
}

static void note(const struct rows *rows, struct row *row, bool adds_run)
{
    const struct row_carryover *carryover = rows->earlier_runs_state;
    struct earlier_runs *earlier = row->earlier ?: memory_checked(calloc(1, sizeof(*earlier)));
    FILE *stream;
    size_t size;

    row->earlier = earlier;
    if (adds_run) {
        earlier->count++;
        earlier->work_before_last_ns = earlier->work_ns;
        earlier->lost_before_last_ns = earlier->lost_ns;
        earlier->start_time = row->start_time;
        earlier->end_time = row->end_time;
    }
    earlier->work_ns = row->work_ns;
    earlier->lost_ns = row->lost_ns;
    earlier->coverage =
        row_coverage_since(row, earlier->work_before_last_ns, earlier->lost_before_last_ns);
    free(earlier->totals);
    stream = memory_checked(open_memstream(&earlier->totals, &size));
    list_each (carried, &carryover->series)
        if ((*carried)->rows == rows)
            write_total(stream, carryover, *carried, row);
    fclose(stream);
    memory_checked(earlier->totals);
}

void earlier_runs_follow(struct rows *rows, const struct row_carryover *carryover)
{
    rows->note_earlier_runs = note;
    rows->earlier_runs_state = carryover;
}
