/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_host.h"

#include <math.h>

#include "common/clock.h"
#include "common/text.h"
#include "metrics/builtin.h"

static bool watch(struct listing *listing, struct column *column, const char *metric)
{
    const struct watched *watched = sampler_watch(&listing->sampler, metric, WATCH_COMPANION);

    if (watched)
        list_add(&listing->invocation.pool, &column->of_host, watched);
    return watched != NULL;
}

/* A CPU's own clock runs while it is idle too, so this takes the kernel's figures, as top(1) does.
 */
static void watch_cpu_time(struct listing *listing, struct column *column)
{
    static const char *const states[] = {"user", "nice", "sys", "intr", "steal"};
    bool has_all = true;

    for (size_t i = 0; i < COUNT_OF(states); i++)
        has_all &= watch(listing, column,
                         pool_printf(&listing->invocation.pool, "kernel.all.cpu.%s", states[i]));
    if (!has_all)
        column->of_host.count = 0;
    column->host_factor = column->factor * MILLISECOND;
}

/* "ratio.ipc.ipc" is "ratio.ipc.total.ipc" for the host. NULL if the key has only one part. */
static const char *total_of(struct pool *pool, const char *subtree, const char *key)
{
    const char *dot = strrchr(key, '.');

    return dot ? pool_printf(pool, ROOT ".%s%.*s.total%s", subtree, (int)(dot - key), key, dot)
               : NULL;
}

static void watch_column(struct listing *listing, struct column *column)
{
    struct pool *pool = &listing->invocation.pool;
    bool is_counter = column->desc.sem == PM_SEM_COUNTER;
    const char *total = total_of(pool, is_counter ? "bundle." : "", column->key);

    column->host_factor = column->factor;
    if (is_counter && column_is_clock(column))
        watch_cpu_time(listing, column);
    else if (!(total && watch(listing, column, total)) && is_counter)
        watch(listing, column, pool_printf(pool, ROOT ".hwcounters.%s.value", column->key));
}

void host_watch(struct listing *listing)
{
    list_each (column, &listing->columns)
        watch_column(listing, column);
}

/* NAN unless every CPU has a value. A formula by core type has no one value. */
static double host_value(const struct column *column)
{
    double sum = column->of_host.count ? 0 : NAN;

    list_each (metric, &column->of_host) {
        const reading_list *readings = &(*metric)->readings;

        if (!readings->count || (readings->count > 1 && column->desc.sem != PM_SEM_COUNTER))
            return NAN;
        list_each (reading, readings)
            sum += reading->value;
    }
    return sum * column->host_factor;
}

/* Whether a cgroup above it, other than the root, is in the table. */
static bool is_below_another(const struct table *paths, const char *path)
{
    for (const char *slash = path + 1; *path && (slash = strchr(slash, '/')); slash++)
        if (table_get(paths, path, (size_t)(slash - path)))
            return true;
    return false;
}

/* A cgroup whose section lacks the event belongs to the rest. NAN if some cgroup's rate is unknown.
 */
static double sum_of_cgroups(struct pool *pool, const struct ranking *ranking, size_t index)
{
    const struct watched *metric = ranking->listing->columns.at[index].watched;
    struct table paths = {0};
    double sum = 0;

    list_each (row, &ranking->rows) {
        const struct reading *reading = watched_reading_by_id(metric, row->id);

        if (row->is_partial)
            return NAN;
        if (reading && !isnan(reading->count) && strcmp(row->path, "/") != 0)
            table_put_text(pool, &paths, row->path, row);
    }
    list_each (row, &ranking->rows)
        if (table_get_text(&paths, row->path) && !is_below_another(&paths, row->path))
            sum += row->values[index];
    return sum;
}

void host_add_rows(struct pool *pool, struct ranking *ranking)
{
    const column_list *columns = &ranking->listing->columns;
    struct row rest = {.name = "(rest)",
                       .values = pool_alloc(pool, columns->count, sizeof(double))};
    struct row host = {.name = "(host)",
                       .values = pool_alloc(pool, columns->count, sizeof(double))};
    bool has_value = false;

    for (size_t i = 0; i < columns->count; i++) {
        bool adds_up = columns->at[i].desc.sem == PM_SEM_COUNTER;

        host.values[i] = host_value(&columns->at[i]);
        rest.values[i] = adds_up ? host.values[i] - sum_of_cgroups(pool, ranking, i) : NAN;
        /* The two are not read at quite the same moment, and the kernel's CPU time is coarse. */
        if (rest.values[i] < 0)
            rest.values[i] = 0;
        has_value |= !isnan(host.values[i]);
    }
    rest.uid = host.uid = NO_UID;
    if (has_value) {
        list_add(pool, &ranking->sums, rest);
        list_add(pool, &ranking->sums, host);
    }
}
