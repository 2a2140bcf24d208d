/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_host.h"

#include <math.h>

#include "collector/program_text.h"
#include "common/clock.h"
#include "common/text.h"
#include "event/program.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/cpu_time.h"
#include "tools/pcp-perfevent/period_formula.h"

/* A smaller share of the host's count could be mostly the delay between the two reads. */
#define REST_SHARE_MIN 0.02

struct rest_formula {
    struct period_formula formula;
    column_list inputs;                       /* in step with the program's */
    LIST(const struct watched *) duty_cycles; /* likewise; each may be NULL */
    const struct watched *checksums;          /* may be NULL */
};

static bool watch(struct listing *listing, struct column *column, const char *metric)
{
    const struct watched *watched = sampler_watch(&listing->sampler, metric, WATCH_FOLLOWING);

    if (watched)
        list_add(&listing->invocation.pool, &column->of_host, watched);
    return watched != NULL;
}

/* A CPU's clock also runs while it is idle, so this takes the kernel's figures, as top(1) does. */
static void watch_cpu_time(struct listing *listing, struct column *column)
{
    static const char *const metrics[] = {BUSY_TIME_METRICS("all"), STEAL_TIME_METRIC};
    bool has_all = true;

    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        has_all &= watch(listing, column, metrics[i]);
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

    /* For the host this ratio would take in idle time, which a cgroup has none of. */
    if (strcmp(column->key, "ratio.ipc.ghz") == 0)
        total = ROOT ".ratio.frequency.total.ghz";
    column->host_factor = column->factor;
    if (is_counter && column_is_clock(column)) {
        watch_cpu_time(listing, column);
        return;
    }
    if (total && watch(listing, column, total))
        return;
    if (is_counter)
        watch(listing, column, pool_printf(pool, ROOT ".hwcounters.%s.value", column->key));
}

/* False if the host lacks it. The kernel's CPU time is too coarse to divide by. */
static bool watch_input(struct listing *listing, struct rest_formula *rest, const char *metric)
{
    struct pool *pool = &listing->invocation.pool;
    const char *stem = pool_slice(pool, metric, (size_t)(strrchr(metric, '.') - metric));
    const char *event = text_after(stem, ROOT ".formula.cgroup.event.");
    struct column input = {.key = event ?: text_after(stem, ROOT ".cgroup."), .factor = 1};

    if (!input.key || column_is_clock(&input) ||
        !(input.watched = sampler_watch(&listing->sampler, metric, WATCH_FOLLOWING)))
        return false;
    input.desc = input.watched->desc;
    input.host_factor = 1;
    if (!event || !watch(listing, &input, pool_printf(pool, ROOT ".formula.event.%s.value", event)))
        watch_column(listing, &input);
    list_add(pool, &rest->inputs, input);
    list_add(
        pool, &rest->duty_cycles,
        sampler_watch(&listing->sampler, pool_printf(pool, "%s.dutycycle", stem), WATCH_FOLLOWING));
    return input.of_host.count;
}

static void watch_formula(struct listing *listing, struct column *column)
{
    struct pool *pool = &listing->invocation.pool;
    const char *lines = strstr(client_help(pool, column->desc.pmid), PROGRAM_HEADING);
    struct rest_formula *rest = pool_new(pool, struct rest_formula);

    if (!lines)
        return;
    rest->formula = period_formula_parse(pool, lines + strlen(PROGRAM_HEADING));
    if (rest->formula.parts.count != 1)
        return;
    list_each (input, &rest->formula.parts.at->program.inputs)
        if (!watch_input(listing, rest, (*input)->name))
            return;
    rest->checksums = sampler_watch(&listing->sampler, STATUS "event.checksum", WATCH_FOLLOWING);
    column->of_rest = rest;
}

void host_watch(struct listing *listing)
{
    list_each (column, &listing->columns) {
        watch_column(listing, column);
        if (column->desc.sem != PM_SEM_COUNTER)
            watch_formula(listing, column);
    }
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

static bool has_counts(const struct row *row, const struct column *counters, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct reading *reading = watched_reading_by_id(counters[i].watched, row->id);

        if (!reading || isnan(reading->count))
            return false;
    }
    return true;
}

typedef LIST(int) id_list;

/* The root has all the work. Beside other cgroups it would hide what they leave. */
static bool is_root_among_others(const struct ranking *ranking, const struct row *row)
{
    return ranking->rows.count > 1 && strcmp(row->path, "/") == 0;
}

/* The outermost cgroups that have all these counters. Any other belongs to the rest. */
static id_list cgroups_to_subtract(struct pool *pool, const struct ranking *ranking,
                                   const struct column *counters, size_t count)
{
    struct table paths = {0};
    id_list ids = {0};

    list_each (row, &ranking->rows)
        if (has_counts(row, counters, count) && !is_root_among_others(ranking, row))
            table_put_text(pool, &paths, row->path, row);
    list_each (row, &ranking->rows)
        if (table_get_text(&paths, row->path) && !is_below_another(&paths, row->path))
            list_add(pool, &ids, row->id);
    return ids;
}

/* NAN if some cgroup's rate is unknown. */
static double host_less(const struct column *counter, const id_list *cgroups)
{
    double rest = host_value(counter);

    list_each (id, cgroups) {
        const struct reading *reading = watched_reading_by_id(counter->watched, *id);

        rest -= reading ? counter->factor * reading->value : NAN;
    }
    return rest;
}

static double rest_of_counter(struct pool *pool, const struct ranking *ranking,
                              const struct column *column)
{
    const id_list cgroups = cgroups_to_subtract(pool, ranking, column, 1);
    double rest = host_less(column, &cgroups);

    /* The host and the cgroups are read a moment apart, and the kernel's CPU time is coarse. */
    return rest < 0 ? 0 : rest;
}

/* The errors of estimates do not cancel out in a difference. */
static bool is_multiplexed(const struct watched *duty_cycle, const id_list *cgroups)
{
    list_each (id, cgroups) {
        const struct reading *reading = watched_reading_by_id(duty_cycle, *id);

        if (reading && reading->value < 0.999)
            return true;
    }
    return false;
}

/* A reload may have changed the formula since its help text was read or logged. */
static bool is_outdated(const struct rest_formula *rest)
{
    const double *checksum = watched_value(rest->checksums, rest->formula.event);

    return checksum && *checksum != rest->formula.checksum;
}

static double rest_of_formula(struct pool *pool, const struct ranking *ranking,
                              const struct rest_formula *rest)
{
    const struct sampler *sampler = &ranking->listing->sampler;
    const struct period_part *part = rest->formula.parts.at;
    const id_list cgroups = cgroups_to_subtract(pool, ranking, rest->inputs.at, rest->inputs.count);
    double seconds = (double)(sampler->time - sampler->earlier_time) / SECOND;
    double *counts = pool_alloc(pool, rest->inputs.count, sizeof(double));

    if (is_outdated(rest))
        return NAN;
    for (size_t i = 0; i < rest->inputs.count; i++) {
        double rate = host_less(&rest->inputs.at[i], &cgroups);

        if (!(rate >= REST_SHARE_MIN * host_value(&rest->inputs.at[i])) ||
            is_multiplexed(rest->duty_cycles.at[i], &cgroups))
            return NAN;
        counts[i] = rate * seconds;
    }
    return part->scale *
           program_run(&part->program,
                       &(struct program_terms){counts, .seconds = seconds, .cpu_seconds = NAN},
                       pool_alloc(pool, part->program.steps.count, sizeof(double)));
}

static double rest_value(struct pool *pool, const struct ranking *ranking,
                         const struct column *column)
{
    list_each (row, &ranking->rows)
        if (row->is_partial)
            return NAN;
    if (column->desc.sem == PM_SEM_COUNTER)
        return rest_of_counter(pool, ranking, column);
    return column->of_rest ? column->factor * rest_of_formula(pool, ranking, column->of_rest) : NAN;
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
        host.values[i] = host_value(&columns->at[i]);
        rest.values[i] = rest_value(pool, ranking, &columns->at[i]);
        has_value |= !isnan(host.values[i]);
    }
    rest.uid = host.uid = NO_UID;
    if (has_value) {
        list_add(pool, &ranking->sums, rest);
        list_add(pool, &ranking->sums, host);
    }
}
