/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/catalog.h"

#include "common/hash.h"
#include "metrics/builtin.h"
#include "metrics/formula.h"
#include "metrics/indom.h"
#include "metrics/value_set.h"

#define NO_IDS_LEFT "it cannot be given an id; remove the file of saved ids, and restart"
#define DESCRIPTOR_CHANGED                                                                         \
    "it was first served with another type, unit or kind of instance, and an archive cannot hold " \
    "both; undo the change, give it another name, or remove the file of saved ids and restart if " \
    "old archives need not merge"

static pmUnits units_of(enum unit unit)
{
    switch (unit) {
    case UNIT_COUNT:
        return (pmUnits){.dimCount = 1, .scaleCount = PM_COUNT_ONE};
    case UNIT_BYTES:
        return (pmUnits){.dimSpace = 1, .scaleSpace = PM_SPACE_BYTE};
    case UNIT_NANOSECONDS:
        return (pmUnits){.dimTime = 1, .scaleTime = PM_TIME_NSEC};
    default:
        return (pmUnits){0};
    }
}

static void add_metric(struct catalog *catalog, struct metric metric)
{
    metric.desc.indom = metric.indom ? metric.indom->id : PM_INDOM_NULL;
    list_add(&catalog->pool, &catalog->metrics, metric);
}

static enum value_kind value_kind_of(const struct series *series)
{
    if (output_is_weighted(series->output))
        return VALUE_WEIGHTED;
    return series->measure == MEASURE_REAL ? VALUE_WEIGHTED_ROUNDED : VALUE_COUNT;
}

static const char *metric_name(struct pool *pool, const struct series *series, const char *leaf)
{
    enum output_kind kind = series->output->kind;
    bool is_hwcounter = kind == OUTPUT_HWCOUNTER && !series->output->is_for_formulas;

    return pool_printf(pool, "%s.%s%s", is_hwcounter ? ROOT ".hwcounters" : ROOT, series->name,
                       kind == OUTPUT_BUNDLE || series->computation ? "" : leaf);
}

static pmDesc desc_of(const struct output *output)
{
    if (output->formula)
        return formula_desc(output);
    return (pmDesc){.type = output_is_weighted(output) ? PM_TYPE_DOUBLE : PM_TYPE_64,
                    .sem = PM_SEM_COUNTER,
                    .units = units_of(output->unit)};
}

static void add_series(struct catalog *catalog, struct series *series, struct indom *indom)
{
    const struct output *output = series->output;
    struct metric metric = {.name = metric_name(&catalog->pool, series, ".value"),
                            .desc = desc_of(output),
                            .kind = value_kind_of(series),
                            .series = series,
                            .indom = indom};

    add_metric(catalog, metric);
    if (output->kind != OUTPUT_HWCOUNTER && !output_is_row_total(output))
        return;
    metric.name = metric_name(&catalog->pool, series, ".dutycycle");
    metric.desc = (pmDesc){.type = PM_TYPE_DOUBLE, .sem = PM_SEM_INSTANT};
    metric.kind = VALUE_DUTY_CYCLE;
    add_metric(catalog, metric);
}

/* An event and a derived sum always have one type and unit, and indom.c keeps their indom. */
static bool keeps_descriptor(struct pool *pool, struct ids *ids, const struct series *series)
{
    pmDesc desc = desc_of(series->output);
    const char *text;

    if (series->output->kind == OUTPUT_HWCOUNTER || series->output->kind == OUTPUT_DERIVED)
        return true;
    text = pool_printf(pool, "%d %d,%d,%d %s", desc.type, desc.units.dimSpace, desc.units.dimTime,
                       desc.units.dimCount, series->indom_key);
    if (series->computation) {
        const char *of_total = series->total ? series->total->indom_key : NULL;

        text = pool_printf(pool, "%s %u,%u %s", text, desc.units.scaleSpace, desc.units.scaleTime,
                           of_total ?: "");
    }
    return ids_pin(ids, pool_printf(pool, "descriptor:%s", series->name), text);
}

/* NULL if one archive can hold both the series and all that was served before it. */
static const char *conflict_with_past(struct ids *ids, const struct series *series)
{
    struct pool scratch = {0};
    const char *reason = NULL;

    if (ids_name_clashes(ids, metric_name(&scratch, series, ".value")) ||
        ids_name_clashes(ids, metric_name(&scratch, series, ".dutycycle")))
        reason = "its metric's name and an earlier one's begin alike up to a dot, and an archive "
                 "cannot hold both; give it another name";
    else if (!keeps_descriptor(&scratch, ids, series))
        reason = DESCRIPTOR_CHANGED;
    pool_free(&scratch);
    return reason;
}

/* The result has no series if `series` is NULL, or cannot be given the indom that it needs. */
static struct metric with_indom(struct indom_builder *builder, struct series *series)
{
    struct indom *indom;

    if (!series || !series->indom_key)
        return (struct metric){.series = series};
    indom = indom_for_series(builder, series);
    return (struct metric){.series = indom ? series : NULL, .indom = indom};
}

/* A threshold can name other events than its formula does, and so have other instances. */
static struct series *servable_threshold(struct indom_builder *builder, const struct series *series)
{
    struct catalog *catalog = builder->catalog;
    struct series *threshold = series->threshold;

    if (!threshold ||
        ids_pin(builder->numbering.ids, pool_printf(&catalog->pool, "threshold:%s", series->name),
                threshold->indom_key))
        return threshold;
    problem_add(&catalog->problems, SEVERITY_ERROR, series->output->origin,
                "the threshold of %s: " DESCRIPTOR_CHANGED, series->name);
    return NULL;
}

static void add_formula(struct indom_builder *builder, struct series *series, struct indom *indom)
{
    struct series *threshold = servable_threshold(builder, series);
    struct metric total = with_indom(builder, series->total);

    formula_add_metrics(builder->catalog, (struct metric){.series = series, .indom = indom},
                        with_indom(builder, threshold));
    if (total.series)
        formula_add_metrics(builder->catalog, total,
                            with_indom(builder, threshold ? threshold->total : NULL));
}

static int by_series_name(const void *a, const void *b)
{
    return strcmp((*(struct series *const *)a)->name, (*(struct series *const *)b)->name);
}

/* Ids are assigned in the order of the names, so the order of the config's lines is irrelevant. */
static void add_served(struct indom_builder *builder, struct series_set *set)
{
    struct catalog *catalog = builder->catalog;
    LIST(struct series *) served = {0};

    list_each (series, &set->outputs)
        if (!(*series)->refusal)
            list_add(&catalog->pool, &served, *series);
    list_each (series, &set->aggregates)
        if (!(*series)->refusal)
            list_add(&catalog->pool, &served, *series);
    list_sort(&served, by_series_name);
    list_each (series, &served)
        indom_note_saved(builder, *series);
    list_each (series, &served) {
        const char *conflict = conflict_with_past(builder->numbering.ids, *series);
        struct indom *indom = conflict ? NULL : indom_for_series(builder, *series);

        if (!indom) {
            series_refuse(set, *series, conflict ?: NO_IDS_LEFT);
            continue;
        }
        if ((*series)->computation) {
            add_formula(builder, *series, indom);
            continue;
        }
        add_series(catalog, *series, indom);
        if ((*series)->total)
            add_series(catalog, (*series)->total, NULL);
    }
    list_each (indom, &catalog->indom_list)
        indom_sort(*indom);
}

static void add_builtin(struct catalog *catalog, struct series_set *set)
{
    for (size_t i = 0; i < builtin_metric_count; i++) {
        const struct builtin_metric *builtin = &builtin_metrics[i];
        struct metric metric = {
            .name = builtin->name,
            .desc = {.type = builtin->type, .sem = builtin->semantics, .units = builtin->units},
            .kind = VALUE_BUILTIN,
            .builtin = builtin,
            .indom = catalog->builtin_indoms[builtin->indom]};

        if (builtin->measure == MEASURE_ENABLED) {
            metric.kind = VALUE_TIME_ENABLED;
            metric.series = &set->group_enabled;
        } else if (builtin->measure == MEASURE_RUNNING) {
            metric.kind = VALUE_TIME_RUNNING;
            metric.series = &set->group_running;
        }
        add_metric(catalog, metric);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct metric *)a)->name, ((const struct metric *)b)->name);
}

/* False if there is none left. */
static bool assign_pmid(struct metric *metric, struct ids *ids, int pcp_domain)
{
    uint32_t number;

    if (metric->builtin && metric->builtin->has_stock_id)
        number = metric->builtin->stock_id;
    else if (!(number = ids_assign(ids, ID_METRIC, metric->name)))
        return false;
    metric->desc.pmid = pmID_build((unsigned)pcp_domain, pmID_cluster(number), pmID_item(number));
    return true;
}

static bool has_output(const struct table *outputs, const struct series *series)
{
    return series && table_get(outputs, &series->output, sizeof(series->output));
}

/* An output is served with all its metrics or with none. */
static void number_metrics(struct catalog *catalog, struct series_set *set,
                           struct numbering numbering)
{
    struct table unnumbered = {0};
    size_t kept = 0;

    list_sort(&catalog->metrics, by_name);
    list_each (metric, &catalog->metrics)
        if (!assign_pmid(metric, numbering.ids, numbering.pcp_domain) && !metric->builtin)
            table_put(&catalog->pool, &unnumbered, &metric->series->output,
                      sizeof(metric->series->output), metric->series);
    list_each (series, &set->outputs)
        if (has_output(&unnumbered, *series))
            series_refuse(set, *series, NO_IDS_LEFT);
    list_each (series, &set->aggregates)
        if (has_output(&unnumbered, *series))
            series_refuse(set, *series, NO_IDS_LEFT);
    list_each (metric, &catalog->metrics)
        if (metric->desc.pmid && !has_output(&unnumbered, metric->series))
            catalog->metrics.at[kept++] = *metric;
    catalog->metrics.count = kept;
}

static void index_metrics(struct catalog *catalog)
{
    size_t count = catalog->metrics.count;

    while (catalog->pmid_mask < 2 * count)
        catalog->pmid_mask = 2 * catalog->pmid_mask + 1;
    catalog->by_pmid =
        pool_alloc(&catalog->pool, catalog->pmid_mask + 1, sizeof(*catalog->by_pmid));
    catalog->requested = pool_alloc(&catalog->pool, catalog_bitmap_size(catalog), 1);
    for (uint32_t i = 0; i < count; i++) {
        const pmDesc *desc = &catalog->metrics.at[i].desc;
        struct indom *indom = catalog->metrics.at[i].indom;

        if (indom)
            list_add(&catalog->pool, &indom->metrics, i);
        *catalog_pmid_entry(catalog, desc->pmid) = (struct pmid_entry){desc->pmid, i};
        catalog->signature = hash_bytes(catalog->signature, desc, sizeof(*desc));
    }
}

struct catalog *catalog_build(const struct collector *collector, struct numbering numbering)
{
    struct series_set *set = collector_series(collector);
    struct pool first = {0};
    struct catalog *catalog = pool_new(&first, struct catalog);
    struct indom_builder builder = {.catalog = catalog, .numbering = numbering};

    catalog->pool = first;
    catalog->problems.pool = &catalog->pool;
    catalog->online_cpus =
        idset_format(&catalog->pool, &collector_machine(collector)->topology.online);
    /* An event gives two metrics. Growing the list would leave as much again unused. */
    catalog->metrics.room = 2 * set->outputs.count + builtin_metric_count;
    catalog->metrics.at = pool_alloc(&catalog->pool, catalog->metrics.room, sizeof(struct metric));
    indoms_make_builtin(&builder, collector);
    add_served(&builder, set);
    add_builtin(catalog, set);
    number_metrics(catalog, set, numbering);
    index_metrics(catalog);
    formula_link_metrics(catalog);
    collector_report(collector, &catalog->problems);
    return catalog;
}

void catalog_finish(struct catalog *catalog)
{
    indom_list_problems(catalog);
    value_sets_make(catalog);
}

void catalog_free(struct catalog *catalog)
{
    if (catalog)
        pool_free(&catalog->pool);
}
