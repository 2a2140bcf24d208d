/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/cell.h"

struct amount cell_amount(const struct cell *cell, enum measure measure)
{
    struct amount amount = cell->offset;

    for (size_t i = 0; i < cell->addend_count; i++) {
        const struct counter *counter = cell->addends[i].counter;

        amount.real += cell->addends[i].factor * counter_real_total(counter);
        amount.whole += measure == MEASURE_ENABLED   ? counter->enabled_ns
                        : measure == MEASURE_RUNNING ? counter->running_ns
                                                     : counter->total;
    }
    return amount;
}
