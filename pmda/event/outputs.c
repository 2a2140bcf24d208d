/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/outputs.h"

#include <string.h>

#include "common/text.h"
#include "common/trace.h"
#include "event/formula.h"

static const char *clash(struct outputs *outputs, const char *name, const struct output *other)
{
    if (!other->origin.file)
        return pool_printf(&outputs->set->pool, "the name '%s' is the agent's own; choose another",
                           other->name);
    return pool_printf(&outputs->set->pool,
                       "the metric name '%s' clashes with '%s' from line %d; remove one, "
                       "or rename one with PMU/EVENT,name=NAME/",
                       name, other->name, other->origin.line);
}

/* The metrics that an output is served as. */
static text_list leaves_of(struct pool *pool, const struct output *output)
{
    text_list leaves = {0};

    if (output->formula && output->formula->total_name)
        list_add(pool, &leaves, output->formula->total_name);
    if (output->kind == OUTPUT_BUNDLE || output->formula)
        list_add(pool, &leaves, output->name);
    else
        list_add(pool, &leaves, pool_printf(pool, "%s.value", output->name));
    if (output->kind == OUTPUT_HWCOUNTER || output_is_row_total(output))
        list_add(pool, &leaves, pool_printf(pool, "%s.dutycycle", output->name));
    return leaves;
}

/* In a namespace, a name cannot be both a metric's own and the start of another's. */
static const struct output *find_clash(const struct outputs *outputs, const char *leaf)
{
    const struct output *other =
        table_get_text(&outputs->by_leaf, leaf) ?: table_get_text(&outputs->by_prefix, leaf);

    for (const char *dot = leaf; !other && (dot = strchr(dot, '.')); dot++)
        other = table_get(&outputs->by_leaf, leaf, (size_t)(dot - leaf));
    return other;
}

static const char *check_name(struct outputs *outputs, const char *name, const text_list *leaves)
{
    const struct output *other;

    if (strlen(name) > NAME_SIZE_MAX)
        return pool_printf(&outputs->set->pool,
                           "the metric name is longer than %d characters; give a shorter "
                           "one with name=",
                           NAME_SIZE_MAX);
    if (!*name || *name == '.' || text_ends(name, ".") || strstr(name, ".."))
        return pool_printf(&outputs->set->pool,
                           "the metric name '%s' has an empty part; remove the stray '.'", name);
    if ((other = table_get_text(&outputs->by_name, name)))
        return clash(outputs, name, other);
    list_each (leaf, leaves)
        if ((other = find_clash(outputs, *leaf)))
            return clash(outputs, name, other);
    return NULL;
}

const char *outputs_check(struct outputs *outputs, const struct output *output)
{
    text_list leaves = leaves_of(&outputs->scratch, output);

    return check_name(outputs, output->name, &leaves);
}

const char *outputs_add(struct outputs *outputs, const struct output *output)
{
    struct pool *scratch = &outputs->scratch;
    text_list leaves = leaves_of(scratch, output);
    const char *name = output->name, *error = check_name(outputs, name, &leaves);
    struct output *kept;

    if (error)
        return error;
    kept = pool_new(&outputs->set->pool, struct output);
    *kept = *output;
    table_put_text(&outputs->set->pool, &outputs->by_name, name, kept);
    list_each (leaf, &leaves) {
        table_put_text(scratch, &outputs->by_leaf, *leaf, kept);
        for (const char *dot = *leaf; (dot = strchr(dot, '.')); dot++)
            table_put(scratch, &outputs->by_prefix, *leaf, (size_t)(dot - *leaf), kept);
    }
    list_add(&outputs->set->pool, &outputs->set->outputs, kept);
    return NULL;
}

/* A software event in an explicit group has the group's PMU, so PMUs are not compared then. */
static bool counts_the_same(const struct event *a, const struct event *b)
{
    if (!a->evsels.count || !b->evsels.count)
        return a->help == b->help;
    return (a->explicit_group || b->explicit_group || a->evsels.at[0].pmu == b->evsels.at[0].pmu) &&
           memcmp(&a->evsels.at[0].encoding, &b->evsels.at[0].encoding, sizeof(struct encoding)) ==
               0;
}

enum output_kind output_kind_for_event(enum target_kind target)
{
    static const enum output_kind kinds[TARGET_KINDS] = {OUTPUT_HWCOUNTER, OUTPUT_CGROUP,
                                                         OUTPUT_PROCESS, OUTPUT_TASK};

    return kinds[target];
}

const char *outputs_add_event(struct outputs *outputs, const char *name, struct event *event)
{
    enum output_kind kind = output_kind_for_event(event->target);
    struct output *output = table_get_text(&outputs->by_name, name);
    const char *error;

    if (!output || output->kind != kind || output->bundle ||
        !counts_the_same(output->operands.at[0].event, event)) {
        if ((error = outputs_add(outputs, &(struct output){.kind = kind,
                                                           .target = event->target,
                                                           .origin = event->origin,
                                                           .name = name,
                                                           .help = event->help,
                                                           .optional = true,
                                                           .has_cpu_option = true})))
            return error;
        output = *list_last(&outputs->set->outputs);
    }
    output->has_cpu_option &= event->has_cpu_option;
    output->sections |= event->sections;
    output->optional &= event->optional;
    if (!event->evsels.count)
        list_add(&outputs->set->pool, &output->operands, {event, NULL, 1});
    list_each (evsel, &event->evsels)
        list_add(&outputs->set->pool, &output->operands, {event, evsel, event->unit});
    if ((error = events_add(outputs->set, &(event_list){&event, 1, 0})))
        output->refusal = error;
    return error;
}

static const char *short_name_of(const struct output *output)
{
    return output->kind == OUTPUT_HWCOUNTER && !output->refusal
               ? output->operands.at[0].event->short_name
               : NULL;
}

void outputs_add_short_names(struct outputs *outputs)
{
    struct event_set *set = outputs->set;
    struct table seen = {0}, shared = {0};

    list_each (output, &set->outputs) {
        const char *name = short_name_of(*output);

        if (name && !table_add_text(&outputs->scratch, &seen, name))
            table_add_text(&outputs->scratch, &shared, name);
    }
    for (size_t i = 0, count = set->outputs.count; i < count; i++) {
        struct output copy = *set->outputs.at[i];

        copy.name = short_name_of(&copy);
        copy.is_second_name = true;
        if (copy.name && (table_get_text(&shared, copy.name) || outputs_add(outputs, &copy)))
            problem_add(&set->problems, SEVERITY_NOTE, copy.origin,
                        "the name '%s' is not this event's alone, so it is served only as '%s'; "
                        "give it another to have that too",
                        copy.name, set->outputs.at[i]->name);
    }
}

void outputs_refuse(struct outputs *outputs, struct output output, enum severity severity,
                    const char *reason)
{
    problem_add(&outputs->set->problems, output.optional ? SEVERITY_NOTE : severity, output.origin,
                "%s%s", output.optional ? OPTIONAL_PREFIX : "", reason);
    outputs_refuse_quietly(outputs, output, reason);
}

void outputs_refuse_quietly(struct outputs *outputs, struct output output, const char *reason)
{
    struct output *kept;

    trace(TRACE_RESOLVE, "line %d: %s is refused: %s", output.origin.line, output.name, reason);
    if (outputs->refused.count == EVENTS_MAX || strlen(output.name) > NAME_SIZE_MAX)
        return;
    kept = pool_new(&outputs->set->pool, struct output);
    *kept = output;
    kept->refusal = text_sanitize(pool_copy(&outputs->set->pool, reason));
    list_add(&outputs->set->pool, &outputs->refused, kept);
}

void outputs_init(struct outputs *outputs, struct event_set *set)
{
    static const struct output reserved[] = {
        {OUTPUT_DERIVED, .name = "derived.active"}, {OUTPUT_DERIVED, .name = "bundle.active"},
        {OUTPUT_DERIVED, .name = "cgroup.active"},  {OUTPUT_DERIVED, .name = "process.active"},
        {OUTPUT_DERIVED, .name = "task.active"},    {OUTPUT_DERIVED, .name = "metric.active"},
        {OUTPUT_DERIVED, .name = "ratio.active"}};

    *outputs = (struct outputs){.set = set};
    for (size_t i = 0; i < COUNT_OF(reserved); i++) {
        table_put_text(&set->pool, &outputs->by_name, reserved[i].name, (void *)&reserved[i]);
        table_put_text(&outputs->scratch, &outputs->by_leaf, reserved[i].name,
                       (void *)&reserved[i]);
    }
}

const struct output *outputs_find(const struct outputs *outputs, const char *name)
{
    return table_get_text(&outputs->by_name, name);
}

static void share_sections(const struct formula *formula, section_set sections)
{
    list_each (part, &formula->parts)
        list_each (input, &part->program.inputs)
            list_each (operand, &(*input)->operands)
                ((struct event *)operand->event)->sections |= sections;
    if (formula->threshold)
        share_sections(formula->threshold, sections);
}

void outputs_finish(struct outputs *outputs)
{
    list_each (output, &outputs->set->outputs) {
        if ((*output)->target == TARGET_SYSTEM)
            (*output)->sections = ALL_SECTIONS;
        else if ((*output)->formula)
            share_sections((*output)->formula, (*output)->sections);
    }
    list_each (output, &outputs->set->outputs)
        list_each (operand, &(*output)->operands)
            (*output)->sections |= operand->event->sections;
    list_each (output, &outputs->refused) {
        if (table_get_text(&outputs->by_name, (*output)->name))
            continue;
        table_put_text(&outputs->set->pool, &outputs->by_name, (*output)->name, *output);
        list_add(&outputs->set->pool, &outputs->set->outputs, *output);
    }
    pool_free(&outputs->scratch);
}
