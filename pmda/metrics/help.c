/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Help text: an event's own description, and the rest from pmda/help, which is compiled in. */
#include "metrics/agent.h"

#include <inttypes.h>

#include "collector/program_text.h"
#include "common/text.h"
#include "metrics/builtin.h"
#include "metrics/formula.h"

__asm__(".pushsection .rodata\n"
        "help_file: .incbin \"pmda/help\"\n"
        ".byte 0\n"
        ".popsection");
extern const char help_file[] __attribute__((visibility("hidden")));

static const char *from_file(struct pool *pool, const char *topic)
{
    const char *heading = pool_printf(pool, "\n@ %s ", topic);
    const char *start = strstr(help_file, heading), *end;

    if (!start)
        return NULL;
    start += strlen(heading);
    end = strstr(start, "\n@") ?: strchr(start, '\0');
    return text_trim(pool_slice(pool, start, (size_t)(end - start)));
}

/* What each value of a total or an aggregate covers. NULL for any other series. */
static const char *extent_of(struct pool *pool, const struct collector *collector,
                             const struct series *series)
{
    const struct idset *allowed = collector_allowed_cpus(collector);
    const char *extent = "the whole machine";

    if (series->output->source)
        extent = pool_printf(pool, "each %s", aggregation_name(series->output->aggregation));
    else if (!series_is_total(series))
        return NULL;
    if (!allowed)
        return extent;
    return pool_printf(pool, "%s what is counted on CPUs %.200s, as [agent] cpus allows no others",
                       series->output->source ? pool_printf(pool, "%s, but only", extent) : "only",
                       idset_format(pool, allowed));
}

static const char *describe_value(struct pool *pool, const struct series *series,
                                  const char *extent)
{
    const struct output *output = series->output;
    const char *help =
        extent ? pool_printf(pool, "%s, for %s", series->help, extent) : series->help;
    int summary = (int)strcspn(help, "\n");
    text_list arguments = {0};

    if (output->bundle)
        return pool_printf(pool, "%s\n%sCounted as the bundle's variant %s does.", help,
                           output->unit == UNIT_JOULES ? "In joules, so that its rate is watts. "
                                                       : "",
                           output->variant->name);
    if (output->kind == OUTPUT_DERIVED)
        return help;
    list_each (argument, &output->operands.at[0].event->arguments)
        list_add(pool, &arguments,
                 pool_printf(pool, "%s %" PRIu64, argument->name, argument->value));
    if (!arguments.count)
        return help;
    return pool_printf(pool, "%.*s (%s)%s", summary, help,
                       text_join(pool, &arguments, ", ", SIZE_MAX), help + summary);
}

/* The processes on demand are described as the configured ones are. */
static const char *topic_of(struct pool *pool, const struct metric *metric)
{
    if (metric->builtin->indom != INDOM_TASKS)
        return metric->name;
    return pool_printf(pool, STATUS "process%s", strrchr(metric->name, '.'));
}

static const char *describe_metric(struct pool *pool, const struct agent *agent, pmID pmid)
{
    const struct collector *collector = agent->collector;
    const struct metric *metric = catalog_metric(agent->catalog, pmid);
    const char *extent;

    if (!metric)
        return NULL;
    if (metric->builtin)
        return from_file(pool, topic_of(pool, metric));
    extent = extent_of(pool, collector, metric->series);
    if (metric->kind == VALUE_DUTY_CYCLE)
        return from_file(pool, "dutycycle");
    if (metric->kind == VALUE_FORMULA)
        return pool_printf(pool, "%s\n%s%s", formula_help(pool, metric, extent),
                           from_file(pool, "formula"),
                           program_text(pool, collector, metric->series));
    if (value_kind_has_interval(metric->kind))
        return from_file(pool, metric->kind == VALUE_THRESHOLD  ? "formula.threshold"
                               : metric->kind == VALUE_INTERVAL ? "formula.interval"
                                                                : "formula.dutycycle");
    return pool_printf(pool, "%s\n\n%s", describe_value(pool, metric->series, extent),
                       from_file(pool, "value"));
}

static const char *describe_indom(struct pool *pool, const struct catalog *catalog, pmInDom id)
{
    static const char *const topics[INDOM_KINDS] = {
        [INDOM_CPUS] = "cpus",           [INDOM_UNITS] = "units",       [INDOM_CGROUPS] = "cgroups",
        [INDOM_PROCESSES] = "processes", [INDOM_TASKS] = "tasks",       [INDOM_GROUPS] = "groups",
        [INDOM_EVENTS] = "events",       [INDOM_PROBLEMS] = "problems", [INDOM_NAMES] = "names"};
    const struct indom *indom = catalog_indom(catalog, id);

    return indom ? from_file(pool, topics[indom->kind]) : NULL;
}

char *agent_help(struct agent *agent, int ident, int type)
{
    struct pool scratch = {0};
    const char *text = type & PM_TEXT_PMID
                           ? describe_metric(&scratch, agent, (pmID)ident)
                           : describe_indom(&scratch, agent->catalog, (pmInDom)ident);
    const char *ends = type & PM_TEXT_ONELINE ? "\n" : "";

    free(agent->help);
    agent->help = text ? memory_checked(strndup(text, strcspn(text, ends))) : NULL;
    pool_free(&scratch);
    return agent->help;
}
