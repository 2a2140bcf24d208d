/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/page_data.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/clock.h"
#include "tools/pcp-perfevent/page_columns.h"
#include "tools/pcp-perfevent/report_json.h"

/* Of cgroups, and of processes: how many that findings name, and how many of the busiest. */
#define NAMED_MAX 12
#define BUSIEST_MAX 6

/* A row's measure, or the ratio of two. */
struct row_series {
    const struct measure_info *info;
    enum row_measure measure, divisor;
    float factor;
};

static const struct measure_info percent = {"busy", "CPU time", "%", MEASURES};
static const struct row_series percent_busy = {&percent, ROW_BUSY, ROW_MEASURES, 100};
static const struct row_series cpus_busy = {&measures[MEASURE_BUSY], ROW_BUSY, ROW_MEASURES, 1};
static const struct row_series cycles = {&measures[MEASURE_CYCLES], ROW_CYCLES, ROW_MEASURES, 1};
static const struct row_series ipc = {&measures[MEASURE_IPC], ROW_INSTRUCTIONS, ROW_CYCLES, 1};
static const struct row_series memory = {&measures[MEASURE_MEMORY], ROW_MEMORY, ROW_MEASURES, 1};
static const struct row_series power = {&measures[MEASURE_POWER], ROW_POWER, ROW_MEASURES, 1};

/* A value takes three bytes, so these limits keep the page under 5 MB. */
#define MACHINE_VALUES_MAX 220000
#define MACHINE_COLUMNS_MAX 12000
#define ROW_COLUMNS_MAX 4000

static const struct section {
    const char *key;
    size_t values_max;
    const char *type; /* in findings, for a section that shows only some of its rows */
    const struct row_series *series[5];
} sections[HISTORY_KINDS] = {
    [HISTORY_CPUS] = {"cpus", 720000, NULL, {&percent_busy, &ipc}},
    [HISTORY_CHIPS] = {"chips", 70000, NULL, {&cpus_busy, &ipc, &memory, &power}},
    [HISTORY_NODES] = {"nodes", 40000, NULL, {&cpus_busy, &ipc}},
    [HISTORY_CGROUPS] = {"cgroups", 100000, "cgroup", {&cpus_busy, &ipc}},
    [HISTORY_PROCESSES] = {"processes", 70000, "process", {&cpus_busy, &ipc}},
};

typedef LIST(const struct history_row *) row_list;

struct page {
    struct pool pool;
    LIST(const struct history *) periods; /* the baseline first */
    LIST(json_object *) findings;
    page_spans spans;
    text_list instances[HISTORY_KINDS]; /* to show, of the kinds that have a type */
};

static double seconds(int64_t time)
{
    return (double)time / SECOND;
}

static json_object *item(json_object *object, const char *key, size_t index)
{
    json_object *array = json_object_object_get(object, key);

    return array ? json_object_array_get_idx(array, index) : NULL;
}

static int64_t time_of(json_object *object, const char *key)
{
    return (int64_t)(json_object_get_double(json_object_object_get(object, key)) * SECOND);
}

static const char *text_of(json_object *object, const char *key)
{
    return json_object_get_string(json_object_object_get(object, key)) ?: "";
}

static void add_findings(struct page *page, json_object *report, const char *key)
{
    json_object *finding;

    for (size_t i = 0; (finding = item(report, key, i)); i++) {
        list_add(&page->pool, &page->findings, finding);
        list_add(&page->pool, &page->spans, {time_of(finding, "start"), time_of(finding, "end")});
    }
}

/* Which rows to show */

static void choose(struct page *page, enum history_kind kind, const char *instance)
{
    list_each (chosen, &page->instances[kind])
        if (strcmp(*chosen, instance) == 0)
            return;
    list_add(&page->pool, &page->instances[kind], instance);
}

/* JSON has '?' for a byte that is not UTF-8, so a finding's instance may differ from its row's. */
static const char *as_in_json(struct pool *pool, const char *text)
{
    json_object *holder = json_object_new_object();

    json_put_text(holder, "text", text);
    text = pool_copy(pool, text_of(holder, "text"));
    json_object_put(holder);
    return text;
}

/* Every finding's likeliest culprit comes before any finding's second. */
static void choose_named(struct page *page, enum history_kind kind)
{
    static const char *const keys[] = {"grew", "suffered", "shrank"};
    struct table instances = {0};

    list_each (history, &page->periods)
        list_each (row, &(*history)->rows[kind].list)
            table_put_text(&page->pool, &instances, as_in_json(&page->pool, (*row)->instance),
                           *row);
    for (size_t turn = 0; turn < NAMED_MAX * COUNT_OF(keys); turn++) {
        list_each (finding, &page->findings) {
            json_object *named = item(*finding, keys[turn % COUNT_OF(keys)], turn / COUNT_OF(keys));
            const struct history_row *row = table_get_text(&instances, text_of(named, "instance"));

            if (row && strcmp(text_of(named, "type"), sections[kind].type) == 0 &&
                page->instances[kind].count < NAMED_MAX)
                choose(page, kind, row->instance);
        }
    }
}

static bool is_measured(const struct row_series *series, const struct history_rows *rows)
{
    list_each (row, &rows->list)
        if ((*row)->timelines[series->measure].values.count)
            return true;
    return false;
}

/* Cycles stand in for CPU time where that was not logged. */
static const struct row_series *available(const struct row_series *series,
                                          const struct history_rows *rows)
{
    return series->measure == ROW_BUSY && !is_measured(series, rows) ? &cycles : series;
}

struct ranked {
    const char *instance;
    double work;
};

static int by_work(const void *a, const void *b)
{
    const struct ranked *first = a, *second = b;

    return THREE_WAY(second->work, first->work) ?: strcmp(first->instance, second->instance);
}

/* Not parents, whose work is their children's. */
static void choose_busiest(struct page *page, enum history_kind kind, const struct history *history)
{
    enum row_measure measure = available(&cpus_busy, &history->rows[kind])->measure;
    LIST(struct ranked) ranking = {0};

    list_each (row, &history->rows[kind].list) {
        double work = 0;

        list_each (value, &(*row)->timelines[measure].values)
            work += isnan(*value) ? 0 : *value;
        if (work > 0 && !(*row)->has_children)
            list_add(&page->pool, &ranking, {(*row)->instance, work});
    }
    list_sort(&ranking, by_work);
    for (size_t i = 0; i < MIN(ranking.count, BUSIEST_MAX); i++)
        choose(page, kind, ranking.at[i].instance);
}

static row_list rows_to_show(struct page *page, enum history_kind kind,
                             const struct history_rows *all)
{
    row_list rows = {0};

    list_each (instance, &page->instances[kind]) {
        const struct history_row *row = table_get_text(&all->by_instance, *instance);

        if (row)
            list_add(&page->pool, &rows, row);
    }
    if (!sections[kind].type)
        list_each (row, &all->list)
            list_add(&page->pool, &rows, *row);
    return rows;
}

/* Timelines */

struct writer {
    struct pool *pool;
    const struct history *history;
    page_columns columns;
    float *values; /* for each interval */
    bool zero_is_absent;
    json_object *measures, *rows;
};

static struct writer start_timeline(struct page *page, const struct history *history,
                                    json_object *timeline, size_t values_each)
{
    struct writer writer = {
        .pool = &page->pool,
        .history = history,
        .columns = page_columns_choose(&page->pool, history, &page->spans,
                                       values_each / page->periods.count),
        .values = pool_alloc(&page->pool, history->intervals.count, sizeof(float)),
        .measures = json_put_array(timeline, "measures"),
        .rows = json_put_array(timeline, "rows"),
    };

    page_columns_put(timeline, history, &writer.columns);
    return writer;
}

static void add_row(const struct writer *writer, const char *name, const char *instance)
{
    json_object *row = json_append_object(writer->rows);

    json_put_text(row, "name", name);
    json_put_text(row, "instance", instance);
    json_put_object(row, "values");
}

/* False if every value is absent. */
static bool put_series(const struct writer *writer, size_t row, const char *key,
                       const struct timeline *timeline, const struct timeline *divisor,
                       float factor)
{
    json_object *object = json_object_array_get_idx(writer->rows, row);
    const char *packed;

    for (size_t i = 0; i < writer->history->intervals.count; i++) {
        double value = factor * timeline_at(timeline, i) / (divisor ? timeline_at(divisor, i) : 1);

        writer->values[i] = value == 0 && writer->zero_is_absent ? NAN : (float)value;
    }
    packed = page_columns_pack(writer->pool, &writer->columns, writer->values);
    if (packed)
        json_put_text(json_object_object_get(object, "values"), key, packed);
    return packed != NULL;
}

static void add_measure(const struct writer *writer, const struct measure_info *info)
{
    json_object *measure = json_append_object(writer->measures);

    json_put_text(measure, "key", info->key);
    json_put_text(measure, "label", info->label);
    json_put_text(measure, "unit", info->unit);
}

static void put_machine(struct page *page, const struct history *history, json_object *timelines)
{
    size_t count = 0;
    struct writer writer;

    for (size_t i = 0; i < MEASURES; i++)
        count += history->machine[i].values.count > 0;
    writer = start_timeline(page, history, json_put_object(timelines, "machine"),
                            MIN(MACHINE_VALUES_MAX / MAX(count, 1), MACHINE_COLUMNS_MAX));
    add_row(&writer, "", "");
    for (size_t i = 0; i < MEASURES; i++)
        if (put_series(&writer, 0, measures[i].key, &history->machine[i], NULL, 1))
            add_measure(&writer, &measures[i]);
}

static void put_row_series(const struct writer *writer, const row_list *rows,
                           const struct row_series *series)
{
    bool has_values = false;

    for (size_t i = 0; i < rows->count; i++) {
        const struct timeline *timelines = rows->at[i]->timelines;

        has_values |= put_series(
            writer, i, series->info->key, &timelines[series->measure],
            series->divisor == ROW_MEASURES ? NULL : &timelines[series->divisor], series->factor);
    }
    if (has_values)
        add_measure(writer, series->info);
}

static void put_section(struct page *page, const struct history *history, json_object *timelines,
                        enum history_kind kind)
{
    const struct section *section = &sections[kind];
    row_list rows = rows_to_show(page, kind, &history->rows[kind]);
    LIST(const struct row_series *) measured = {0};
    struct writer writer;

    for (size_t i = 0; section->series[i]; i++) {
        const struct row_series *series = available(section->series[i], &history->rows[kind]);

        if (is_measured(series, &history->rows[kind]))
            list_add(&page->pool, &measured, series);
    }
    if (!rows.count || !measured.count)
        return;
    writer =
        start_timeline(page, history, json_put_object(timelines, section->key),
                       MIN(section->values_max / (rows.count * measured.count), ROW_COLUMNS_MAX));
    /* A process that was not among the busiest has 0, which is not to say that it did nothing. */
    writer.zero_is_absent = kind == HISTORY_PROCESSES;
    list_each (row, &rows)
        add_row(&writer, (*row)->name, (*row)->instance);
    list_each (series, &measured)
        put_row_series(&writer, &rows, *series);
}

/* The browser does not know the archive's zone. Clocks change only on the quarter hour. */
static void put_zones(struct pool *pool, json_object *zones, struct time_span span)
{
    const int64_t step = (int64_t)SECOND * 15 * 60, first = span.start / step * step;
    int64_t earlier = 0;

    for (int64_t time = first; time <= span.end; time += step) {
        int64_t offset = client_utc_offset(time);
        json_object *zone;

        if (time != first && offset == earlier)
            continue;
        earlier = offset;
        zone = json_append_object(zones);
        json_put_real(zone, "start", seconds(time));
        json_put_real(zone, "utc_offset", seconds(offset));
        json_put_text(zone, "name", client_zone_name(pool, time));
    }
}

static void put_period(struct page *page, const struct history *history, json_object *period)
{
    json_object *timelines = json_put_object(period, "timelines");

    json_put_text(period, "host", history->host);
    json_put_span(period, history->span);
    json_put_real(period, "interval", seconds(history->interval));
    put_zones(&page->pool, json_put_array(period, "zones"), history->span);
    json_put_gaps(period, history);
    put_machine(page, history, timelines);
    for (enum history_kind kind = 0; kind < HISTORY_KINDS; kind++)
        put_section(page, history, timelines, kind);
}

json_object *page_data(const struct history *history, const struct history *baseline,
                       json_object *report)
{
    json_object *data = json_object_new_object(), *periods = json_put_array(data, "periods");
    struct page page = {0};

    json_object_object_add(data, "report", json_object_get(report));
    if (baseline)
        list_add(&page.pool, &page.periods, baseline);
    list_add(&page.pool, &page.periods, history);
    add_findings(&page, report, "findings");
    add_findings(&page, report, "recurring");
    for (enum history_kind kind = 0; kind < HISTORY_KINDS; kind++) {
        if (!sections[kind].type)
            continue;
        choose_named(&page, kind);
        choose_busiest(&page, kind, history);
        if (baseline)
            choose_busiest(&page, kind, baseline);
    }
    list_each (period, &page.periods)
        put_period(&page, *period, json_append_object(periods));
    pool_free(&page.pool);
    return data;
}
