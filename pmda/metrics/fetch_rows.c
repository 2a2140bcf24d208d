/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/fetch_rows.h"

#include <math.h>

#include "metrics/access.h"
#include "metrics/value_set.h"

void agent_want_rows(struct agent *agent, const struct metric *metric, struct selection selection)
{
    if (!access_allows_any(access_narrow(agent->client, metric->indom, selection)))
        return;
    if (selection.all || !collector_want_rows(agent->collector, metric->indom->target)) {
        collector_want_series(agent->collector, metric->series);
        return;
    }
    list_each (value, &metric->series->values)
        if (selection_has(selection, value->instance_id))
            collector_want_value(agent->collector, value);
}

/* False if the row has no value now. */
static inline __attribute__((always_inline)) bool number_of(const struct row_sum *sum,
                                                            const struct row *row,
                                                            enum value_kind kind,
                                                            pmAtomValue *number)
{
    struct row_total total = row_sum_total(sum, row, row->sections);
    struct carried_total *carried = row_sum_carried(sum, row->slot);

    if (kind == VALUE_DUTY_CYCLE) {
        number->d = total.running_ns < total.enabled_ns ? total.running_ns / total.enabled_ns : 1;
        return total.is_served && total.enabled_ns > 0;
    }
    if (kind == VALUE_COUNT) {
        number->ull = total.amount.whole & INT64_MAX;
        return total.has_count;
    }
    if (total.has_count && total.amount.real > carried->highest)
        carried->highest = total.amount.real;
    number->d = carried->highest;
    if (kind == VALUE_WEIGHTED_ROUNDED)
        number->ll = number->d < 0x1p63 ? (int64_t)number->d : INT64_MAX;
    return total.has_count;
}

static inline bool is_wanted(const struct row *row, struct selection selection)
{
    return row->is_served && access_allows(selection, row) &&
           selection_has(selection, row->instance_id);
}

static inline __attribute__((always_inline)) pmValue *put_totals(pmValue *next,
                                                                 const struct row_sum *sum,
                                                                 enum value_kind kind,
                                                                 struct selection selection)
{
    pmAtomValue number;

    rows_each (const struct row, row, sum->rows)
        if (is_wanted(row, selection) && number_of(sum, row, kind, &number))
            value_put_number(next++, row->instance_id, &number);
    return next;
}

/* Most series have one term. With a copy that no store can change, its tests leave the loop. */
static pmValue *put_counts(pmValue *next, const struct row_sum *sum, struct selection selection)
{
    struct row_term term;
    struct row_sum of_one = *sum;

    if (sum->terms.count != 1 || !selection.all || selection.access != ACCESS_ALL_ROWS)
        return put_totals(next, sum, VALUE_COUNT, selection);
    term = sum->terms.at[0];
    of_one.terms.at = &term;
    of_one.terms.count = 1;
    return put_totals(next, &of_one, VALUE_COUNT, (struct selection){.all = true});
}

static pmValue *put_numbers(pmValue *next, const struct metric *metric, const double *numbers,
                            struct selection selection)
{
    rows_each (const struct row, row, metric->indom->rows) {
        if (!is_wanted(row, selection) || isnan(numbers[row->slot]))
            continue;
        if (metric->kind == VALUE_THRESHOLD)
            *next++ = (pmValue){row->instance_id, {.lval = numbers[row->slot] != 0}};
        else
            value_put_number(next++, row->instance_id, &numbers[row->slot]);
    }
    return next;
}

void agent_fill_rows(struct agent *agent, const struct metric *metric, struct selection selection,
                     const double *numbers)
{
    pmValueSet *set = value_set_for_rows(agent->catalog, metric);
    const struct row_sum *sum = metric->series->row_sum;
    pmValue *first = value_set_values(set), *next;

    selection = access_narrow(agent->client, metric->indom, selection);
    /* With the kind a constant, the compiler drops the sums that it does not need. */
    if (numbers)
        next = put_numbers(first, metric, numbers, selection);
    else if (metric->kind == VALUE_COUNT)
        next = put_counts(first, sum, selection);
    else if (metric->kind == VALUE_DUTY_CYCLE)
        next = put_totals(first, sum, VALUE_DUTY_CYCLE, selection);
    else
        next = put_totals(first, sum, metric->kind, selection);
    set->numval = selection.access == ACCESS_DENIED ? PM_ERR_PERMISSION : (int)(next - first);
    set->valfmt = next > first && metric->kind != VALUE_THRESHOLD ? PM_VAL_DPTR : PM_VAL_INSITU;
}
