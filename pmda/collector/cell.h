/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads values out of cells. These are on the path of every fetch. */
#pragma once

#include "collector/series.h"

struct amount cell_amount(const struct cell *cell, enum measure measure);

static inline void cell_want(const struct cell *cell, struct monitor *monitor)
{
    for (size_t i = 0; i < cell->addend_count; i++)
        monitor_want(monitor, cell->addends[i].counter->group);
}

/* A sum that lacks one of its terms is not a smaller sum, but none. Paused totals stand still. */
static inline bool cell_has_count(const struct cell *cell, bool paused)
{
    for (size_t i = 0; i < cell->addend_count; i++) {
        const struct counter *counter = cell->addends[i].counter;

        if (!counter->valid || !(counter->group || paused))
            return false;
    }
    return true;
}

/* A starved counter has no count, but its times are good. */
static inline bool cell_has_times(const struct cell *cell, bool paused)
{
    for (size_t i = 0; i < cell->addend_count; i++) {
        const struct group *group = cell->addends[i].counter->group;

        if (group ? group->error != 0 : !paused)
            return false;
    }
    return true;
}

static inline uint64_t cell_whole(const struct cell *cell)
{
    uint64_t sum = cell->offset.whole;

    for (size_t i = 0; i < cell->addend_count; i++)
        sum += cell->addends[i].counter->total;
    return sum;
}

static inline double cell_real(struct cell *cell)
{
    double value = cell_amount(cell, MEASURE_REAL).real;

    if (value > cell->highest)
        cell->highest = value;
    return cell->highest;
}

/* False if it has not been enabled yet. */
static inline bool cell_duty(const struct cell *cell, double *duty)
{
    double enabled = 0, running = 0;

    for (size_t i = 0; i < cell->addend_count; i++) {
        enabled += (double)cell->addends[i].counter->enabled_ns;
        running += (double)cell->addends[i].counter->running_ns;
    }
    *duty = running < enabled ? running / enabled : 1;
    return enabled > 0 || !cell->addend_count;
}
