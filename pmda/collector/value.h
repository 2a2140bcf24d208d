/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes numbers out of a series, after collector_read(). Inline, since a fetch takes thousands. */
#pragma once

#include "collector/series.h"
#include "monitor/group.h"

struct amount value_amount(const struct instance_value *value, enum measure measure);

/* After a reload, the same name may be served in the other form. */
struct amount amount_in_both_forms(struct amount amount, double highest, enum measure measure);

/* The counters of one series are far apart, as each lies with the others of its group. */
static inline void value_prefetch(const struct instance_value *value)
{
    if (value->term_count)
        __builtin_prefetch(value->terms->counter);
}

/* During a pause, totals stand still. */
static inline bool counter_has_total(const struct counter *counter, bool paused)
{
    return counter->state == TOTAL_CURRENT && (counter->group || paused);
}

/* A sum with a term missing has no value. */
static inline bool value_has_count(const struct instance_value *value, bool paused)
{
    for (size_t i = 0; i < value->term_count; i++) {
        const struct counter *counter = value->terms[i].counter;

        if (!counter_has_total(counter, paused) || counter_may_be_dead(counter))
            return false;
    }
    return true;
}

/* Stock's metrics serve an event that may be dead, since a user's own may truly stay at 0. */
bool series_serves_dead_events(const struct series *series);
/* Whether the series serves a value for which value_has_count() is false. */
bool value_is_served_anyway(const struct series *series, const struct instance_value *value,
                            bool paused);

/* A starved counter has no count, but its times are good. */
static inline bool value_has_times(const struct instance_value *value, bool paused)
{
    for (size_t i = 0; i < value->term_count; i++) {
        const struct group *group = value->terms[i].counter->group;

        if (group ? group->error != 0 : !paused)
            return false;
    }
    return true;
}

/* A count is served as a signed number, as in stock, so after 2^63 - 1 it goes on from 0. */
static inline uint64_t value_whole(const struct instance_value *value)
{
    uint64_t sum = value->offset.whole;

    for (size_t i = 0; i < value->term_count; i++)
        sum += value->terms[i].counter->total;
    return sum & INT64_MAX;
}

static inline double value_real(struct instance_value *value)
{
    double real = value_amount(value, MEASURE_REAL).real;

    if (real > value->highest)
        value->highest = real;
    return value->highest;
}

/* False if the value's counters have not been enabled yet. */
static inline bool value_duty_cycle(const struct instance_value *value, double *duty)
{
    double enabled = 0, running = 0;

    /* A signed number converts in one instruction. */
    for (size_t i = 0; i < value->term_count; i++) {
        enabled += (double)(int64_t)value->terms[i].counter->enabled_ns;
        running += (double)(int64_t)value->terms[i].counter->running_ns;
    }
    *duty = running < enabled ? running / enabled : 1;
    return enabled > 0 || !value->term_count;
}
