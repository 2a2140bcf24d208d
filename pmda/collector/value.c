/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/value.h"

#include <math.h>

struct amount value_amount(const struct instance_value *value, enum measure measure)
{
    struct amount amount = value->offset;

    for (size_t i = 0; i < value->term_count; i++) {
        const struct counter *counter = value->terms[i].counter;

        amount.real += value->terms[i].factor * counter_real_total(counter);
        amount.whole += measure == MEASURE_ENABLED   ? counter->enabled_ns
                        : measure == MEASURE_RUNNING ? counter->running_ns
                                                     : counter->total;
    }
    return amount;
}

struct amount amount_in_both_forms(struct amount amount, double highest, enum measure measure)
{
    if (measure == MEASURE_REAL)
        amount.whole = (uint64_t)fmin(fmax(fmax(amount.real, highest), 0), 0x1p63);
    else
        amount.real = (double)amount.whole;
    return amount;
}

bool series_serves_dead_events(const struct series *series)
{
    const struct output *output = series->output;

    if (output->kind == OUTPUT_DERIVED)
        return true;
    return output->kind == OUTPUT_HWCOUNTER && !output->is_for_formulas &&
           !output->operands.at[0].event->never_zero_in;
}

bool value_is_served_anyway(const struct series *series, const struct instance_value *value,
                            bool paused)
{
    for (size_t i = 0; i < value->term_count; i++)
        if (!counter_has_total(value->terms[i].counter, paused))
            return false;
    return series_serves_dead_events(series);
}
