/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/table_metric.h"

#include <ctype.h>
#include <string.h>

#include "common/text.h"

char *table_metric_name(struct pool *pool, const char *perf_name)
{
    char *name = pool_slice(pool, perf_name, strnlen(perf_name, DEFINITION_NAME_MAX));

    for (char *c = name; *c; c++)
        if (!isalnum((unsigned char)*c))
            *c = '_';
    return isalpha((unsigned char)*name) ? name : pool_printf(pool, "m%s", name);
}

/* A constraint of a later perf is taken for the strictest. */
static enum grouping grouping_of(const char *constraint)
{
    if (!constraint)
        return GROUP_ALWAYS;
    if (strcmp(constraint, "NO_GROUP_EVENTS_NMI") == 0 ||
        strcmp(constraint, "NO_NMI_WATCHDOG") == 0 ||
        strcmp(constraint, "NO_THRESHOLD_AND_NMI") == 0)
        return GROUP_UNLESS_WATCHDOG;
    return strcmp(constraint, "NO_GROUP_EVENTS_SMT") == 0 ? GROUP_UNLESS_SMT : GROUP_NEVER;
}

static struct definition definition_of(struct pool *pool, const struct table_record *record)
{
    struct origin origin = {record->path, 0};
    const char *brief = table_record_line(pool, record, "BriefDescription");
    const char *full = table_record_line(pool, record, "PublicDescription");
    const char *groups = table_record_line(pool, record, "MetricGroup");
    const char *scale_unit = table_record_line(pool, record, "ScaleUnit");
    struct definition definition = {
        .value = {origin, .text = table_record_line(pool, record, "MetricExpr")},
        .threshold = {origin, .text = table_record_line(pool, record, "MetricThreshold")},
        .about = brief ?: full,
        .description = brief && full && strcmp(brief, full) != 0 ? full : NULL,
        .groups = text_split(pool, groups ?: "", "; "),
        .grouping = grouping_of(table_record_line(pool, record, "MetricConstraint")),
        .from_table = true};

    definition.broken = !definition_set_unit(&definition, scale_unit ?: "");
    return definition;
}

struct table_metric *table_metric_make(struct pool *pool, const struct table_record *record)
{
    struct pool scratch = {0};
    struct table_metric metric = {.perf_name = table_record_line(&scratch, record, "MetricName"),
                                  .compat = table_record_field(record, "Compat")};
    const char *event = table_record_line(&scratch, record, "EventName");
    const char *latency = table_record_line(&scratch, record, "RetirementLatencyMean");
    struct table_metric *made = NULL;

    metric.unit = table_record_unit(&scratch, record);
    if (metric.perf_name && table_record_line(&scratch, record, "MetricExpr")) {
        metric.definition = definition_of(&scratch, record);
        metric.definition.name = table_metric_name(&scratch, metric.perf_name);
        made = table_metric_copy(pool, &metric);
    } else if (event && latency) {
        metric.perf_name = metric.unit ? pool_printf(&scratch, "%s/%s/R", metric.unit, event)
                                       : pool_printf(&scratch, "%s:R", event);
        metric.definition = (struct definition){.name = metric.perf_name,
                                                .value = {{record->path, 0}, .text = latency},
                                                .scale = 1,
                                                .from_table = true,
                                                .is_mean_latency = true};
        made = table_metric_copy(pool, &metric);
    }
    pool_free(&scratch);
    return made;
}

struct table_metric *table_metric_copy(struct pool *pool, const struct table_metric *metric)
{
    struct table_metric *copy =
        memcpy(pool_new(pool, struct table_metric), metric, sizeof(*metric));
    struct definition *definition = &copy->definition;
    const char **texts[] = {&copy->perf_name,        &copy->unit,
                            &copy->compat,           &definition->name,
                            &definition->value.text, &definition->threshold.text,
                            &definition->about,      &definition->description,
                            &definition->unit,       &definition->value.origin.file};

    pool_copy_each(pool, texts, COUNT_OF(texts));
    definition->threshold.origin = definition->value.origin;
    definition->groups = (text_list){0};
    list_each (group, &metric->definition.groups)
        list_add(pool, &definition->groups, pool_copy(pool, *group));
    return copy;
}
