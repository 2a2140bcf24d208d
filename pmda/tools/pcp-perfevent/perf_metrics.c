/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/perf_metrics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#define NO_THRESHOLD "--metric-no-threshold"

enum {
    /* perf cuts the unit and the name off at this length. */
    LABEL_MAX = 63
};

static const char *output_of(struct pool *pool, const char *const *arguments)
{
    text_list lines = perf_run(pool, arguments);

    return pool_printf(pool, " %s ", text_join(pool, &lines, " ", SIZE_MAX));
}

struct perf_abilities perf_metrics_probe(struct pool *pool)
{
    const char *const show_defaults[] = {"stat", "-vv", "-e", "dummy", "true", NULL};

    return (struct perf_abilities){
        .excludes_guests = strstr(output_of(pool, show_defaults), " exclude_guest ") != NULL,
        .metrics = output_of(pool, (const char *[]){"list", "--raw-dump", "metric", NULL}),
        .can_omit_thresholds =
            strstr(output_of(pool, (const char *[]){"stat", "-h", NULL}), NO_THRESHOLD) != NULL};
}

/* Given one name that it lacks, an older perf counts its default events in place of them all. */
bool perf_metrics_has(struct pool *pool, const struct perf_abilities *abilities, const char *name)
{
    return strcasestr(abilities->metrics, pool_printf(pool, " %s ", name)) != NULL;
}

/* The layout is the one for people, since -x leaves out negative values. */
void perf_metrics_start(struct perf *perf, struct pool *pool,
                        const struct perf_abilities *abilities, const text_list *names,
                        const struct pmu *core, const char *cpus)
{
    text_list options = {0};

    list_add(pool, &options, cpus ? pool_printf(pool, "--cpu=%s", cpus) : "-a");
    /* Thresholds name further metrics, whose events would take turns with ours. */
    if (abilities->can_omit_thresholds)
        list_add(pool, &options, NO_THRESHOLD);
    if (core)
        list_add(pool, &options,
                 pool_printf(pool, "--cputype=%s", text_after(core->name, "cpu_") ?: core->name));
    list_add(pool, &options, "-M");
    list_add(pool, &options, text_join(pool, names, ",", SIZE_MAX));
    perf_start(perf, pool, &options);
}

/* A line ends as in "(49.98%)" if its event took turns. */
static bool cut_duty_cycle(char *line)
{
    char *last = strrchr(line, '(');

    if (!last || strcmp(last + 1 + strspn(last + 1, " ." DIGITS), "%)") != 0)
        return false;
    *last = '\0';
    return true;
}

/* Takes "   30.2 %  tma_backend_bound", or "   1.50 tma_info_thread_ipc" if there is no unit. */
static void add_value(struct pool *pool, struct perf_report *report, const char *text)
{
    struct perf_value value = {0};
    const char *point;
    char *label;

    text += strspn(text, " ");
    value.number = strtod(text, &label);
    if (label == text || *label != ' ')
        return;
    value.text = pool_slice(pool, text, (size_t)(label - text));
    point = strchr(value.text, '.');
    value.rounding = 0.5 / pow(10, point ? (double)strlen(point + 1) : 0);
    value.name = ++label;
    value.is_cut_short = strlen(label) == LABEL_MAX;
    for (const char *gap; (gap = strstr(value.name, "  "));)
        value.name = gap + 2;
    list_add(pool, &report->values, value);
}

struct perf_report perf_metrics_finish(struct perf *perf, struct pool *pool)
{
    text_list lines = perf_finish(perf, pool);
    struct perf_report report = {0};

    list_each (each, &lines) {
        char *line = text_trim(pool_copy(pool, *each)), *sign = strchr(line, '#');

        report.lacks_count |= text_after(line, "<not ") != NULL;
        report.multiplexed |= cut_duty_cycle(line);
        if (sign)
            add_value(pool, &report, text_trim(sign + 1));
    }
    return report;
}

const struct perf_value *perf_report_find(const struct perf_report *report, const char *name)
{
    const struct perf_value *found = NULL;

    list_each (value, &report->values) {
        const char *rest = text_after(name, value->name);

        if (!rest || (*rest && !value->is_cut_short))
            continue;
        if (found)
            return NULL;
        found = value;
    }
    return found;
}
