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
    const struct carried_total *kept = carried_total_at(&carried->totals, row->slot);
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

static void take_totals(const struct rows *rows, const struct row *row, struct earlier_run *run)
{
    const struct row_carryover *carryover = rows->earlier_runs_state;
    const struct earlier_run *before = run > row->earlier->at ? run - 1 : &(struct earlier_run){0};
    FILE *stream;
    size_t size;

    run->work_ns = row->work_ns;
    run->lost_ns = row->lost_ns;
    run->coverage = row_coverage_since(row, before->work_ns, before->lost_ns);
    free(run->totals);
    stream = memory_checked(open_memstream(&run->totals, &size));
    list_each (carried, &carryover->series)
        if ((*carried)->rows == rows)
            write_total(stream, carryover, *carried, row);
    fclose(stream);
    memory_checked(run->totals);
}

/* Counts can arrive after the path has been made again, so the later runs' totals change too. */
static void note(const struct rows *rows, struct row *row, uint64_t cgroup_id)
{
    struct earlier_run *run = row_earlier_run(row, cgroup_id);

    if (!run) {
        uint64_t number = row->earlier ? list_last(row->earlier)->number + 1 : 1;

        run = row_add_earlier_run(row);
        *run = (struct earlier_run){cgroup_id, number, .start_time = row->start_time,
                                    .end_time = row->end_time};
    }
    for (; run <= list_last(row->earlier); run++)
        take_totals(rows, row, run);
}

void earlier_runs_follow(struct rows *rows, const struct row_carryover *carryover)
{
    rows->note_earlier_runs = note;
    rows->earlier_runs_state = carryover;
}
