/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/value.h"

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
