/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/compare_metrics.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "collector/cost.h"
#include "collector/interval.h"
#include "common/text.h"
#include "event/formula.h"
#include "tools/pcp-perfevent/perf_events.h"
#include "tools/pcp-perfevent/perf_metrics.h"

#define LONGEST_WINDOW_NS (2 * SECOND)
/* A small share is often the difference of large ones, and has their errors. */
#define LEAST_PERCENTAGE 10

enum {
    METRICS_AT_ONCE = 16
};

/* Our counters are read on both sides of perf's start, and of its stop. */
enum moment {
    BEFORE,
    STARTED,
    STOPPING,
    AFTER,
    MOMENTS
};

/* A metric on one core type, or on the whole machine. */
struct perf_metric {
    const struct series *series;
    const struct formula_part *part;
    size_t position;       /* among the values of the total */
    const char *modifiers; /* that follow its name for perf: ":GH", ":H" or nothing */
};

typedef LIST(struct perf_metric) perf_metric_list;

struct runs {
    struct comparison *comparison;
    struct perf_abilities abilities;
    const char *cpus; /* NULL for all */
    uint64_t window_ns;
};

struct window {
    struct snapshot *at[MOMENTS];
    /* perf's duration_time runs from its start to its end, and not just while it counts. */
    double excess_duration;
    struct perf_report report;
};

/* The range of our values over the intervals that begin and end near perf's. */
struct bounds {
    double low, high;  /* NAN if there is no value */
    double duty_cycle; /* NAN if an event did not count */
};

static struct bounds bounds_of(struct collector *collector, const struct window *window,
                               const struct formula_part *part, const struct series *series,
                               size_t position)
{
    struct bounds bounds = {NAN, NAN, NAN};

    for (enum moment from = BEFORE; from <= STARTED; from++) {
        for (enum moment to = STOPPING; to <= AFTER; to++) {
            struct snapshot_pair interval = {window->at[from], window->at[to]};
            double value = interval_evaluate(collector, series, interval, RESULT_VALUE)[position];

            /* Our value is for one second, and perf's is for its whole run. */
            value *= pow(interval_length(interval), part->program.degree);
            bounds.low = fmin(bounds.low, value);
            bounds.high = fmax(bounds.high, value);
            bounds.duty_cycle =
                fmin(bounds.duty_cycle,
                     interval_evaluate(collector, series, interval, RESULT_DUTY_CYCLE)[position]);
        }
    }
    return bounds;
}

static bool agrees(const struct window *window, const struct formula_part *part, struct bounds ours,
                   const struct perf_value *theirs, bool multiplexed)
{
    double tolerance =
        (multiplexed ? MULTIPLEXED_TOLERANCE : TOLERANCE) +
        (program_has_step(&part->program, EXPR_DURATION) ? window->excess_duration : 0);
    double size = fmax(fabs(ours.low), fabs(ours.high)), margin;

    /* Both have divided by zero. */
    if (isnan(ours.low))
        return !isfinite(theirs->number);
    if (part->definition->scale == 100)
        size = fmax(size, LEAST_PERCENTAGE);
    margin = tolerance * size + theirs->rounding;
    return theirs->number >= ours.low - margin && theirs->number <= ours.high + margin;
}

/* One value of a series, which perf prints under `perf_name`. */
static void judge(struct comparison *comparison, const struct window *window,
                  const struct formula_part *part, const struct series *series, size_t position,
                  const char *perf_name)
{
    struct pool *pool = comparison->pool;
    const struct instance *instance = series->values.at[position].instance;
    const char *name =
        instance ? pool_printf(pool, "%s[%s]", series->name, instance->name) : series->name;
    const struct perf_value *theirs = perf_report_find(&window->report, perf_name);
    struct bounds ours = bounds_of(comparison->collector, window, part, series, position);
    bool multiplexed = window->report.multiplexed || ours.duty_cycle < 1;
    bool agree = theirs && agrees(window, part, ours, theirs, multiplexed);

    if (isnan(ours.duty_cycle))
        comparison_skip(comparison, name, "its events did not run");
    else if (!agree && part->program.corrected.count && series_is_total(series))
        comparison_skip(comparison, name, "the agent corrects the formula that perf has");
    else if (!agree && window->report.lacks_count)
        comparison_skip(comparison, name,
                        "perf did not count all of its events; try kernel.nmi_watchdog=0");
    else if (!theirs)
        comparison_skip(comparison, name, "perf printed no value for it");
    else if (!agree && isnan(ours.low))
        comparison_skip(comparison, name, "it divided by zero, which perf's formula can hide");
    else
        comparison_add(comparison, name,
                       isnan(ours.low) ? "no value"
                                       : pool_printf(pool, "%.3f", (ours.low + ours.high) / 2),
                       isfinite(theirs->number) ? theirs->text : "no value", agree, multiplexed);
}

/* For a formula with a '?', perf has no total, but NAME_N for each chip or core. */
static bool is_by_instance(const struct perf_metric *metric)
{
    return strchr(metric->part->definition->value.text, '?') != NULL;
}

static const char *name_for_perf(struct pool *pool, const struct perf_metric *metric)
{
    return pool_printf(pool, "%s%s", metric->series->output->formula->perf_name, metric->modifiers);
}

static void judge_metric(struct comparison *comparison, const struct window *window,
                         const struct perf_metric *metric)
{
    const struct series *series = metric->series;
    const char *perf_name = name_for_perf(comparison->pool, metric);

    if (!is_by_instance(metric)) {
        judge(comparison, window, metric->part, series->total, metric->position, perf_name);
        return;
    }
    list_each (value, &series->values) {
        const char *instance = value->instance->name;

        judge(comparison, window, metric->part, series, (size_t)(value - series->values.at),
              pool_printf(comparison->pool, "%s_%s", perf_name,
                          instance + strcspn(instance, DIGITS)));
    }
}

static struct snapshot *take_snapshot(struct collector *collector, const perf_metric_list *batch)
{
    list_each (metric, batch)
        interval_want(collector, metric->series);
    collector_read(collector);
    return interval_end(collector);
}

/* False, with no snapshots, if perf would not start. */
static bool count_window(const struct runs *runs, const perf_metric_list *batch,
                         struct window *window)
{
    struct collector *collector = runs->comparison->collector;
    struct pool *pool = runs->comparison->pool;
    text_list names = {0};
    struct perf perf;
    uint64_t began;

    list_each (metric, batch)
        list_add(pool, &names, name_for_perf(pool, metric));
    comparison_read_all(runs->comparison);
    perf_metrics_start(&perf, pool, &runs->abilities, &names, batch->at[0].part->core, runs->cpus);
    if (!perf_tell(&perf, "ping")) {
        perf_finish(&perf, pool);
        return false;
    }
    began = clock_now();
    window->at[BEFORE] = take_snapshot(collector, batch);
    perf_tell(&perf, "enable");
    window->at[STARTED] = take_snapshot(collector, batch);
    clock_sleep_until(clock_now() + runs->window_ns);
    window->at[STOPPING] = take_snapshot(collector, batch);
    perf_tell(&perf, "disable");
    window->at[AFTER] = take_snapshot(collector, batch);
    window->excess_duration = (double)(clock_now() - began) / (double)runs->window_ns - 1;
    window->report = perf_metrics_finish(&perf, pool);
    return true;
}

static const char *name_of(struct pool *pool, const struct perf_metric *metric)
{
    const char *name = metric->series->total->name;
    const struct pmu *core = metric->part->core;

    return core ? pool_printf(pool, "%s[%s]", name, core->name) : name;
}

/* perf loses some metrics that share their events with others. Returns those, to be tried apart. */
static perf_metric_list judge_batch(struct comparison *comparison, const struct window *window,
                                    const perf_metric_list *batch)
{
    perf_metric_list lost = {0};

    list_each (metric, batch) {
        if (is_by_instance(metric) ||
            perf_report_find(&window->report, name_for_perf(comparison->pool, metric)))
            judge_metric(comparison, window, metric);
        else
            list_add(comparison->pool, &lost, *metric);
    }
    if (lost.count < batch->count)
        return lost;
    list_each (metric, &lost)
        judge_metric(comparison, window, metric);
    return (perf_metric_list){0};
}

static void compare_batch(const struct runs *runs, perf_metric_list batch)
{
    struct comparison *comparison = runs->comparison;
    size_t half = batch.count / 2;
    struct window window;

    if (count_window(runs, &batch, &window)) {
        perf_metric_list lost = judge_batch(comparison, &window, &batch);

        for (enum moment moment = 0; moment < MOMENTS; moment++)
            snapshot_release(comparison->collector, window.at[moment]);
        if (lost.count)
            compare_batch(runs, lost);
    } else if (half) {
        /* One event that perf cannot open ends its whole run. */
        compare_batch(runs, (perf_metric_list){batch.at, half, 0});
        compare_batch(runs, (perf_metric_list){batch.at + half, batch.count - half, 0});
    } else {
        comparison_skip(comparison, name_of(comparison->pool, batch.at),
                        pool_printf(comparison->pool,
                                    "perf cannot count it; try perf stat -a -M %s",
                                    name_for_perf(comparison->pool, batch.at)));
    }
}

/* Makes perf treat guests as the metric's core events do, if its default is another. */
static const char *modifiers_for(const struct runs *runs, const struct formula_part *part)
{
    list_each (input, &part->program.inputs) {
        list_each (operand, &(*input)->operands) {
            const struct encoding *encoding = &operand->evsel->encoding;
            bool excludes_guests = encoding->flags & EXCLUDE_GUEST;

            if (pmu_has(operand->evsel->pmu, PMU_CORE) && !operand->evsel->guests_are_chosen &&
                excludes_guests != runs->abilities.excludes_guests)
                return pool_printf(runs->comparison->pool, ":%s", perf_guest_letters(encoding));
        }
    }
    return "";
}

/* perf is asked for one core type at a time, as it prints the same name for both. */
static void compare_core_type(const struct runs *runs, const perf_metric_list *all,
                              const struct pmu *core)
{
    struct pool *pool = runs->comparison->pool;
    perf_metric_list known = {0};

    list_each (metric, all) {
        if (metric->part->core != core)
            continue;
        metric->modifiers = modifiers_for(runs, metric->part);
        if (perf_metrics_has(pool, &runs->abilities, metric->series->output->formula->perf_name))
            list_add(pool, &known, *metric);
        else
            comparison_skip(runs->comparison, name_of(pool, metric),
                            "this perf lacks it; install one as new as the tables");
    }
    for (size_t first = 0; first < known.count; first += METRICS_AT_ONCE)
        compare_batch(runs, (perf_metric_list){known.at + first,
                                               MIN(METRICS_AT_ONCE, known.count - first), 0});
}

static perf_metric_list find_metrics(const struct comparison *comparison)
{
    perf_metric_list metrics = {0};

    list_each (each, &collector_series(comparison->collector)->outputs) {
        const struct series *series = *each, *total = series->total;

        if (series->refusal || !series->computation || !series->output->formula->perf_name ||
            !total)
            continue;
        /* The kernel may have refused one core type's part. */
        list_each (part, &series->output->formula->parts)
            list_each (value, &total->values)
                if (!part->core || strcmp(value->instance->name, part->core->name) == 0)
                    list_add(comparison->pool, &metrics,
                             {series, part, (size_t)(value - total->values.at), ""});
    }
    return metrics;
}

/* The more groups take turns, the longer it takes for each to have had a fair sample. */
static uint64_t window_for(const struct comparison *comparison)
{
    line_cost_list costs = cost_by_line(comparison->collector, comparison->pool);
    double duty_cycle = 1;

    list_each (cost, &costs)
        duty_cycle = fmin(duty_cycle, (*cost)->duty_cycle);
    return (uint64_t)fmin(WINDOW_NS / duty_cycle, LONGEST_WINDOW_NS);
}

static const char *counted_cpus(const struct comparison *comparison)
{
    struct idset cpus = {0};

    list_each (cpu, &collector_events(comparison->collector)->cpus)
        idset_add(comparison->pool, &cpus, (uint64_t)*cpu, (uint64_t)*cpu);
    if (idset_size(&cpus) == idset_size(&collector_machine(comparison->collector)->topology.online))
        return NULL;
    return idset_format(comparison->pool, &cpus);
}

void compare_metrics(struct comparison *comparison)
{
    perf_metric_list metrics = find_metrics(comparison);
    unsigned differed = comparison->outcomes[DIFFER];
    struct runs runs;

    if (!metrics.count)
        return;
    runs = (struct runs){comparison, perf_metrics_probe(comparison->pool), counted_cpus(comparison),
                         window_for(comparison)};
    compare_core_type(&runs, &metrics, NULL);
    list_each (core, &collector_machine(comparison->collector)->cores)
        compare_core_type(&runs, &metrics, *core);
    if (comparison->outcomes[DIFFER] > differed)
        printf("A perf of another version than the tables can have other formulas; see "
               "`perf list --details metric`.\n");
}
