/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/catalog.h"

#include "common/hash.h"
#include "metrics/builtin.h"
#include "metrics/indom.h"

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
    struct metric *kept = pool_new(&catalog->pool, struct metric);

    *kept = metric;
    kept->desc.indom = metric.indom ? metric.indom->id : PM_INDOM_NULL;
    list_add(&catalog->pool, &catalog->metrics, kept);
}

static void add_series(struct catalog *catalog, struct series *series, struct indom *indom)
{
    const struct output *output = series->output;
    const char *stem =
        pool_printf(&catalog->pool, ROOT ".%s%s",
                    output->kind == OUTPUT_HWCOUNTER ? "hwcounters." : "", series->name);
    bool real = output_is_weighted(output);
    struct metric metric = {.name = output->kind == OUTPUT_BUNDLE
                                        ? stem
                                        : pool_printf(&catalog->pool, "%s.value", stem),
                            .desc = {.type = real ? PM_TYPE_DOUBLE : PM_TYPE_64,
                                     .sem = PM_SEM_COUNTER,
                                     .units = units_of(output->unit)},
                            .feed = real                              ? FEED_REAL
                                    : series->measure == MEASURE_REAL ? FEED_ROUNDED
                                                                      : FEED_WHOLE,
                            .series = series,
                            .indom = indom};

    add_metric(catalog, metric);
    if (output->kind != OUTPUT_HWCOUNTER && output->kind != OUTPUT_CGROUP)
        return;
    metric.name = pool_printf(&catalog->pool, "%s.dutycycle", stem);
    metric.desc = (pmDesc){.type = PM_TYPE_DOUBLE, .sem = PM_SEM_INSTANT};
    metric.feed = FEED_DUTY;
    add_metric(catalog, metric);
}

static int by_series_name(const void *a, const void *b)
{
    return strcmp((*(struct series *const *)a)->name, (*(struct series *const *)b)->name);
}

static void report_unnumbered(struct catalog *catalog, const struct series *series)
{
    problem_add(&catalog->problems, SEVERITY_ERROR, series->output->origin,
                "%s cannot be given an id; remove the file of saved ids, and restart",
                series->name);
}

/* Ids are allotted in the order of the names, so that the order of the config's lines is moot. */
static void add_served(struct indom_builder *builder, const struct series_set *set)
{
    struct catalog *catalog = builder->catalog;
    LIST(struct series *) served = {0};
    struct table sorted = {0};

    list_each (series, &set->outputs)
        if (!(*series)->refusal)
            list_add(&catalog->pool, &served, *series);
    list_sort(&served, by_series_name);
    list_each (series, &served)
        indom_note_saved(builder, *series);
    list_each (series, &served) {
        struct indom *indom = indom_for_series(builder, *series);

        if (!indom) {
            report_unnumbered(catalog, *series);
            continue;
        }
        add_series(catalog, *series, indom);
        if ((*series)->total)
            add_series(catalog, (*series)->total, NULL);
    }
    list_each (metric, &catalog->metrics)
        if ((*metric)->indom &&
            table_add(&catalog->pool, &sorted, &(*metric)->desc.indom, sizeof(pmInDom)))
            indom_sort((*metric)->indom);
}

static void add_builtin(struct catalog *catalog, struct series_set *set)
{
    for (const struct builtin_metric *builtin = builtin_metrics; builtin->name; builtin++) {
        struct metric metric = {.name = builtin->name,
                                .desc = {.pmid = builtin->stock_id,
                                         .type = builtin->type,
                                         .sem = builtin->semantics,
                                         .units = builtin->units},
                                .feed = builtin->measure ? FEED_TIME : FEED_BUILTIN,
                                .builtin = builtin,
                                .indom = catalog->builtin_indoms[builtin->indom]};

        if (builtin->measure)
            metric.series =
                builtin->measure == MEASURE_ENABLED ? &set->group_enabled : &set->group_running;
        add_metric(catalog, metric);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp((*(struct metric *const *)a)->name, (*(struct metric *const *)b)->name);
}

static void number_metrics(struct catalog *catalog, struct ids *ids, int pcp_domain)
{
    size_t kept = 0;

    while (catalog->bucket_mask < catalog->metrics.count)
        catalog->bucket_mask = 2 * catalog->bucket_mask + 1;
    catalog->buckets =
        pool_alloc(&catalog->pool, catalog->bucket_mask + 1, sizeof(*catalog->buckets));
    list_sort(&catalog->metrics, by_name);
    list_each (each, &catalog->metrics) {
        struct metric *metric = *each;
        bool as_stock = metric->builtin && metric->builtin->as_stock;
        uint32_t number = as_stock ? metric->desc.pmid : ids_assign(ids, ID_METRIC, metric->name);

        if (!number && !as_stock) {
            if (!metric->builtin)
                report_unnumbered(catalog, metric->series);
            continue;
        }
        metric->desc.pmid =
            pmID_build((unsigned)pcp_domain, pmID_cluster(number), pmID_item(number));
        metric->next = catalog->buckets[metric->desc.pmid & catalog->bucket_mask];
        catalog->buckets[metric->desc.pmid & catalog->bucket_mask] = metric;
        catalog->signature = hash_bytes(catalog->signature, &metric->desc, sizeof(metric->desc));
        catalog->metrics.at[kept++] = metric;
    }
    catalog->metrics.count = kept;
}

struct catalog *catalog_build(const struct collector *collector, struct ids *ids, int pcp_domain)
{
    struct pool first = {0};
    struct catalog *catalog = pool_new(&first, struct catalog);
    struct indom_builder builder = {.catalog = catalog, .ids = ids, .pcp_domain = pcp_domain};

    catalog->pool = first;
    catalog->problems.pool = &catalog->pool;
    collector_report(collector, &catalog->problems);
    indoms_make_builtin(&builder, collector->series);
    add_served(&builder, collector->series);
    add_builtin(catalog, collector->series);
    number_metrics(catalog, ids, pcp_domain);
    return catalog;
}

void catalog_free(struct catalog *catalog)
{
    if (catalog)
        pool_free(&catalog->pool);
}
