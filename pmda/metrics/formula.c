/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/formula.h"

#include <ctype.h>

#include "common/text.h"
#include "event/formula.h"
#include "metrics/label.h"

#define PARENT_SUFFIX "_group"

/* PCP's tools convert between scales by 1024, and the tables' MB are mostly of 1000. */
static pmUnits units_of(const char *unit)
{
    static const struct {
        const char *name;
        pmUnits units;
    } exact[] = {
        {"ns", {.dimTime = 1, .scaleTime = PM_TIME_NSEC}},
        {"us", {.dimTime = 1, .scaleTime = PM_TIME_USEC}},
        {"ms", {.dimTime = 1, .scaleTime = PM_TIME_MSEC}},
        {"bytes", {.dimSpace = 1, .scaleSpace = PM_SPACE_BYTE}},
        {"KiB", {.dimSpace = 1, .scaleSpace = PM_SPACE_KBYTE}},
        {"MiB", {.dimSpace = 1, .scaleSpace = PM_SPACE_MBYTE}},
    };

    for (size_t i = 0; unit && i < COUNT_OF(exact); i++)
        if (text_alike(unit, exact[i].name))
            return exact[i].units;
    return (pmUnits){0};
}

pmDesc formula_desc(const struct output *output)
{
    return (pmDesc){.type = PM_TYPE_DOUBLE,
                    .sem = PM_SEM_INSTANT,
                    .units = units_of(formula_definition(output->formula)->unit)};
}

static void add(struct catalog *catalog, struct metric metric, enum value_kind kind,
                const char *subtree, pmDesc desc)
{
    metric.kind = kind;
    metric.name = pool_printf(&catalog->pool, "%s%s", subtree, metric.series->name);
    metric.desc = desc;
    metric.desc.indom = metric.indom ? metric.indom->id : PM_INDOM_NULL;
    list_add(&catalog->pool, &catalog->metrics, metric);
}

void formula_add_metrics(struct catalog *catalog, struct metric value, struct metric threshold)
{
    pmDesc plain = {.type = PM_TYPE_DOUBLE, .sem = PM_SEM_INSTANT};

    add(catalog, value, VALUE_FORMULA, ROOT ".", formula_desc(value.series->output));
    add(catalog, value, VALUE_LEAST_DUTY_CYCLE, FORMULA_ROOT "dutycycle.", plain);
    value.indom = NULL;
    plain.units = (pmUnits){.dimTime = 1, .scaleTime = PM_TIME_SEC};
    add(catalog, value, VALUE_INTERVAL, FORMULA_ROOT "interval.", plain);
    if (threshold.series)
        add(catalog, threshold, VALUE_THRESHOLD, FORMULA_ROOT "threshold.",
            (pmDesc){.type = PM_TYPE_U32, .sem = PM_SEM_INSTANT});
}

void formula_link_metrics(struct catalog *catalog)
{
    struct pool scratch = {0};
    struct table values = {0};

    list_each (metric, &catalog->metrics)
        if (metric->kind == VALUE_FORMULA)
            table_put_text(&scratch, &values, metric->series->name, metric);
    list_each (metric, &catalog->metrics)
        if (value_kind_has_interval(metric->kind))
            metric->formula = table_get_text(&values, metric->series->name);
    pool_free(&scratch);
}

/* N of the group TopdownLN, or of AMD's PipelineLN; else 0. */
static int level_of(const char *group)
{
    const char *level = text_after(group, "TopdownL") ?: text_after(group, "PipelineL");

    return level && isdigit((unsigned char)level[0]) && !level[1] ? level[0] - '0' : 0;
}

/*
 * The tables put a metric's children in a group named after it, such as tma_l3_bound_group. But
 * tma_L3_group is just a level.
 */
static bool names_parent(const char *group)
{
    const char *level = text_after(group, "tma_L");

    if (level && strspn(level, DIGITS) && strcmp(level + strspn(level, DIGITS), PARENT_SUFFIX) == 0)
        return false;
    return text_ends(group, PARENT_SUFFIX) && strlen(group) > strlen(PARENT_SUFFIX);
}

void formula_label(const struct metric *metric, pmLabelSet **labels)
{
    const struct definition *definition = formula_definition(metric->series->output->formula);
    struct pool scratch = {0};
    const char *parent = NULL;
    int level = 0;

    list_each (group, &definition->groups) {
        level = level ?: level_of(*group);
        if (!parent && names_parent(*group))
            parent = pool_slice(&scratch, *group, strlen(*group) - strlen(PARENT_SUFFIX));
    }
    if (definition->groups.count)
        label_add_text(labels, "group", text_join(&scratch, &definition->groups, ";", SIZE_MAX));
    if (parent)
        label_add_text(labels, "parent", parent);
    if (level)
        pmdaAddLabels(labels, "{\"level\":%d}", level);
    if (definition->unit && metric->kind == VALUE_FORMULA)
        label_add_text(labels, "units", definition->unit);
    pool_free(&scratch);
}

static const char *describe_corrections(struct pool *pool, const struct formula_part *part)
{
    const char *text = "";

    list_each (corrected, &part->program.corrected)
        if ((*corrected)->is_mean_latency)
            text = pool_printf(pool, "%s\n%s is not measured: it is the table's mean, %s cycles.",
                               text, (*corrected)->name, (*corrected)->value.text);
        else
            text = pool_printf(pool, "%s\n%s is corrected, and may differ from perf's: %s.", text,
                               *corrected == part->definition
                                   ? "The formula"
                                   : pool_printf(pool, "Its term %s", (*corrected)->name),
                               (*corrected)->correction);
    return text;
}

static const char *describe_part(struct pool *pool, const struct formula_part *part,
                                 bool with_formula)
{
    const struct definition *definition = part->definition;
    const char *where = part->core ? pool_printf(pool, " on %s", part->core->name) : "";
    const char *text = "";

    if (with_formula)
        text = pool_printf(pool, "\nIts formula%s is %s", where, definition->value.text);
    if (with_formula && definition->scale != 1)
        text = pool_printf(pool, "%s\nThe result is multiplied by %g.", text, definition->scale);
    if (part->program.is_per_second)
        text = pool_printf(pool, "%s\nThe counts in it are those of an average second.", text);
    text = pool_printf(pool, "%s%s", text, describe_corrections(pool, part));
    if (definition->threshold.text)
        text =
            pool_printf(pool, "%s\nIts threshold%s is %s", text, where, definition->threshold.text);
    return text;
}

/* The help begins with the first core type's description, which need not fit another's formula. */
static const char *describe_other_core(struct pool *pool, const struct formula *formula,
                                       const struct formula_part *part)
{
    const char *text = part->definition->description ?: part->definition->about;

    if (!text || !part->core || part->definition == formula_definition(formula))
        return "";
    return pool_printf(pool, "\nOn %s: %s", part->core->name, text);
}

const char *formula_help(struct pool *pool, const struct metric *metric, const char *extent)
{
    const struct output *output = metric->series->output;
    bool is_total = series_is_total(metric->series);
    const struct definition *definition = formula_definition(output->formula);
    const char *text = definition->about ?: pool_printf(pool, "The formula %s", definition->name);

    if (definition->description)
        text = pool_printf(pool, "%s\n%s", text, definition->description);
    text = pool_printf(pool, "%s\n", text);
    if (is_total && output->formula->total_has_no_value)
        text =
            pool_printf(pool,
                        "%s\nThis total has no value, as some core types cannot count it. See " ROOT
                        ".by.core_type.%s.",
                        text, output->name);
    else if (extent)
        text = pool_printf(pool, "%s\nThis is the formula over the counts of %s.", text, extent);
    if (definition->unit)
        text = pool_printf(pool, "%s\nIts unit is %s.", text, definition->unit);
    /* A bundle's variant may have another formula than the one that is declared. */
    list_each (part, &output->formula->parts)
        text = pool_printf(pool, "%s%s%s", text, describe_other_core(pool, output->formula, part),
                           describe_part(pool, part, output->kind == OUTPUT_METRIC));
    return text;
}
