/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/job_print.h"

#include <sys/param.h>

#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/archive.h"
#include "tools/pcp-perfevent/json.h"

enum wholeness {
    WHOLE,
    NOT_WHOLE,
    UNKNOWN
};

struct verdict {
    enum wholeness wholeness;
    const char *reason; /* NULL if it is whole and has ended */
};

struct line {
    const char *name, *unit;
    const struct run_value *value;
    bool is_total;
};

typedef LIST(struct line) line_list;

static int by_kind_and_name(const void *a, const void *b)
{
    const struct line *left = a, *right = b;

    return THREE_WAY(right->is_total, left->is_total) ?: strcmp(left->name, right->name);
}

static const char *unit_of(const struct summed_metric *metric)
{
    bool is_clock = strcasestr(metric->name, "cpu_clock") || strcasestr(metric->name, "task_clock");

    if (!metric->is_counter)
        return metric->unit;
    if (strcmp(metric->unit, "bytes/s") == 0)
        return "bytes";
    return strcmp(metric->unit, "ns/s") == 0 || is_clock ? "ns" : "";
}

/* The events behind the formulas of [metrics] are left out. */
static line_list lines_of(const struct job_report *report, const struct run *run)
{
    line_list lines = {0};

    for (size_t i = 0; i < run->values.count; i++) {
        const struct summed_metric *metric = report->runs->sums.metrics.at[i];
        const char *name = text_after(metric->name, ROOT ".cgroup.");

        if (!name || !run->values.at[i].time)
            continue;
        if (metric->is_counter)
            name = pool_slice(report->pool, name, (size_t)((strrchr(name, '.') ?: name) - name));
        else
            name = text_after(name, "ratio.") ?: name;
        list_add(report->pool, &lines,
                 {name, unit_of(metric), &run->values.at[i], metric->is_counter});
    }
    list_sort(&lines, by_kind_and_name);
    return lines;
}

/* NULL if each total was sampled when the run had ended, or else with its last sample. */
static const char *stale_total(const struct run *run, const line_list *lines)
{
    int64_t due = isnan(run->end) ? run->sampled.end : (int64_t)(run->end * SECOND) - SPREAD_MAX;

    list_each (line, lines)
        if (line->is_total && (line->value->time < due || isnan(line->value->value)))
            return line->name;
    return NULL;
}

static struct verdict judge(const struct job_report *report, const struct run *run,
                            const line_list *lines)
{
    struct pool *pool = report->pool;
    const char *stale = stale_total(run, lines);

    if (run->merged)
        return (struct verdict){
            UNKNOWN, pool_printf(pool, "these are %u runs together, as no sample fell between them",
                                 run->merged)};
    if (!run->has_status)
        return (struct verdict){UNKNOWN, "perfevent.status.cgroup was not sampled with it, so "
                                         "work may be missing, and runs may be added up"};
    if (isnan(run->coverage))
        return (struct verdict){UNKNOWN, "it ran while nothing watched it, for an unknown time"};
    if (run->coverage < 1)
        return (struct verdict){NOT_WHOLE,
                                pool_printf(pool, "some totals cover only %.2f%% of its CPU time",
                                            100 * run->coverage)};
    if (!lines->count)
        return (struct verdict){NOT_WHOLE, "none of its events has a value"};
    if (stale)
        return (struct verdict){NOT_WHOLE, pool_printf(pool, "%s has no last value", stale)};
    if (!isnan(run->end))
        return (struct verdict){WHOLE, NULL};
    if (report->is_live)
        return (struct verdict){WHOLE, "so far; it has not ended"};
    return (struct verdict){NOT_WHOLE, "it had not ended by its last sample"};
}

static const char *date(struct pool *pool, double seconds)
{
    return client_format_time(pool, (int64_t)(seconds * SECOND));
}

static void print_times(const struct job_report *report, const struct run *run)
{
    struct pool *pool = report->pool;

    if (isnan(run->start))
        printf("Start:  unknown; first sampled at %s\n",
               client_format_time(pool, run->sampled.start));
    else
        printf("Start:  %s\n", date(pool, run->start));
    if (isnan(run->end))
        printf("End:    %s sampled at %s\n", report->is_live ? "not yet;" : "unknown; last",
               client_format_time(pool, run->sampled.end));
    else if (isnan(run->start))
        printf("End:    %s\n", date(pool, run->end));
    else
        printf("End:    %s, after %.2f s\n", date(pool, run->end), run->end - run->start);
}

static const char *number_text(struct pool *pool, const struct line *line)
{
    if (!isfinite(line->value->value))
        return "-";
    return pool_printf(pool, line->is_total ? "%.0f" : "%.4g", line->value->value);
}

static void print_run(const struct job_report *report, const struct run *run)
{
    static const char *const answers[] = {
        [WHOLE] = "yes", [NOT_WHOLE] = "no", [UNKNOWN] = "unknown"};
    struct pool *pool = report->pool;
    const line_list lines = lines_of(report, run);
    const struct verdict verdict = judge(report, run, &lines);
    int name_width = 0, number_width = 0;

    printf("Cgroup: %s on %s\n", text_sanitize(pool_copy(pool, run->path)), report->host);
    if (run->name)
        printf("Name:   %s\n", text_sanitize(pool_copy(pool, run->name)));
    print_times(report, run);
    printf("Whole:  %s%s%s\n", answers[verdict.wholeness], verdict.reason ? ": " : "",
           text_sanitize(pool_copy(pool, verdict.reason ?: "")));
    list_each (line, &lines) {
        name_width = MAX(name_width, (int)strlen(line->name));
        number_width = MAX(number_width, (int)strlen(number_text(pool, line)));
    }
    list_each (line, &lines)
        printf("  %s\n",
               text_trim(text_sanitize(pool_printf(
                   pool, "%-*s  %*s %s%s", name_width, line->name, number_width,
                   number_text(pool, line), line->unit,
                   line->value->is_estimate ? " (estimate: the counters were multiplexed)" : ""))));
}

void job_print_text(const struct job_report *report)
{
    const run_list *runs = &report->runs->all;

    for (size_t i = 0; i < runs->count; i++) {
        if (runs->count > 1)
            printf("%sRun:    %zu of %zu\n", i ? "\n" : "", i + 1, runs->count);
        print_run(report, runs->at[i]);
    }
}

static void put_lines(struct pool *pool, json_object *object, const line_list *lines)
{
    json_object *totals = json_put_object(object, "totals");
    json_object *ratios = json_put_object(object, "ratios");
    json_object *units = json_put_object(object, "units");
    text_list estimates = {0};

    list_each (line, lines) {
        double value = isfinite(line->value->value) ? line->value->value : NAN;

        if (line->is_total && value >= 0 && value < 0x1p63 && value == floor(value))
            json_put_count(totals, line->name, (uint64_t)value);
        else
            json_put_real(line->is_total ? totals : ratios, line->name, value);
        if (*line->unit)
            json_put_text(units, line->name, line->unit);
        if (line->value->is_estimate)
            list_add(pool, &estimates, line->name);
    }
    json_put_texts(object, "estimates", &estimates);
}

void job_print_json(const struct job_report *report)
{
    json_object *root = json_object_new_object(), *array;

    json_put_text(root, "host", report->host);
    json_put_text(root, "id", report->id);
    array = json_put_array(root, "runs");
    list_each (each, &report->runs->all) {
        const struct run *run = *each;
        const line_list lines = lines_of(report, run);
        const struct verdict verdict = judge(report, run, &lines);
        json_object *object = json_append_object(array);

        json_put_text(object, "cgroup", run->path);
        json_put_text(object, "name", run->name);
        json_put_real(object, "start", run->start);
        json_put_real(object, "end", run->end);
        json_put_real(object, "first_sample", (double)run->sampled.start / SECOND);
        json_put_real(object, "last_sample", (double)run->sampled.end / SECOND);
        json_put_real(object, "coverage", run->coverage);
        if (verdict.wholeness == UNKNOWN)
            json_put_text(object, "whole", NULL);
        else
            json_put_flag(object, "whole", verdict.wholeness == WHOLE);
        json_put_text(object, "reason", verdict.reason);
        put_lines(report->pool, object, &lines);
    }
    json_print(root);
}
