/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/series.h"

#include <limits.h>

#include "collector/value.h"

int instance_id(struct pool *pool, struct table *taken, uint64_t wanted)
{
    int id = (int)(wanted % INT_MAX);

    while (!table_add(pool, taken, &id, sizeof(id)))
        id = (id + 1) % INT_MAX;
    return id;
}

void series_each(struct series_set *set, void (*visit)(void *state, struct series *series),
                 void *state)
{
    list_each (series, &set->outputs) {
        if ((*series)->computation)
            continue;
        visit(state, *series);
        if ((*series)->total)
            visit(state, (*series)->total);
    }
    list_each (series, &set->aggregates)
        if (!(*series)->computation)
            visit(state, *series);
    visit(state, &set->group_enabled);
    visit(state, &set->group_running);
}

/* What a refused series counts must not be carried over to when it is served again. */
static void freeze(struct series *series)
{
    list_each (value, &series->values) {
        value->offset = value_amount(value, series->measure);
        value->term_count = 0;
    }
}

void series_refuse(struct series_set *set, struct series *series, const char *reason)
{
    series->refusal = pool_copy(&set->pool, reason);
    if (!series->output->is_for_formulas && !series->output->source)
        set->served[series->output->kind]--;
    problem_add(&set->problems, SEVERITY_ERROR, series->output->origin, "%s: %s", series->name,
                reason);
    freeze(series);
    if (series->total)
        freeze(series->total);
}

void series_free(struct series_set *set)
{
    if (!set)
        return;
    pool_free(&set->value_pool);
    pool_free(&set->pool);
}
