/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a view of a served tree's present sample. */
#include <math.h>
#include <sys/param.h>

#include "common/text.h"
#include "tools/pcp-perfevent/topdown_tree.h"

struct reader {
    struct pool *pool;
    const struct tree *tree;
    const struct sampler *sampler;
    const struct tree_selection *selection;
};

/* A formula can be by core though its neighbours are by CPU, and so can its threshold. */
static const struct reading *own_reading(const struct tree_selection *selection,
                                         const struct watched *metric)
{
    const struct reading *reading = watched_reading(metric, selection->instance);

    if (selection->members.count)
        return reading && reading->members ? reading : NULL;
    list_each (place, &selection->places)
        reading = reading ?: watched_reading(metric, *place);
    return reading;
}

bool selection_reaches(const struct tree_selection *selection, const struct served_node *node)
{
    return own_reading(selection, node->value) != NULL;
}

/* A total that is not split by core type is shown with each of them. */
static const struct reading *reading_for(const struct reader *reader, const struct watched *metric)
{
    return own_reading(reader->selection, metric)
               ?: reader->tree->is_of_totals ? watched_reading(metric, "")
                                             : NULL;
}

static double number_for(const struct reader *reader, const struct watched *metric)
{
    const struct reading *reading = reading_for(reader, metric);

    return reading && reading->measured ? reading->value : NAN;
}

static double duty_cycle_of(const struct reader *reader, const struct watched *metric)
{
    const struct reading *own = reading_for(reader, metric);
    double least = own ? own->least : NAN;

    if (!reader->sampler->is_period || !metric)
        return number_for(reader, metric);
    list_each (reading, &metric->readings)
        if (table_get_text(&reader->selection->members, reading->instance))
            least = fmin(least, reading->least);
    return least;
}

static bool has_any_value(const struct watched *metric)
{
    if (metric)
        list_each (reading, &metric->readings)
            if (reading->measured)
                return true;
    return false;
}

static bool is_by_cpu(const struct served_node *served)
{
    if (served->value)
        list_each (reading, &served->value->readings)
            if (instance_is_cpu(reading->instance))
                return true;
    return false;
}

/* Whether the node would have a value for the selection, if its events counted there. */
static bool fits_selection(const struct reader *reader, const struct served_node *served)
{
    const struct tree_selection *selection = reader->selection;
    bool is_reached = selection_reaches(selection, served);

    if (selection->members.count)
        return idset_size(&selection->cpus) && is_by_cpu(served) && !is_reached;
    return reader->tree->is_of_totals || is_reached;
}

/*
 * True for a node of a hybrid CPU's other core type, though the two types share their instances.
 * A node that counted here and divided by zero has a duty cycle.
 */
static bool counts_only_elsewhere(const struct reader *reader, const struct served_node *served,
                                  const struct node *node)
{
    return isnan(node->value) && isnan(node->dutycycle) && fits_selection(reader, served) &&
           (has_any_value(served->value) || has_any_value(served->dutycycle));
}

static const char *remark_on(const struct reader *reader, const struct served_node *served)
{
    const struct tree_selection *selection = reader->selection;
    const struct reading *reading = reading_for(reader, served->value);

    if (!reading)
        return served->value && served->value->readings.count ? "not counted at this scope" : NULL;
    if (reading->members && reading->method == METHOD_MEAN && !reading->measured)
        return "its counters do not add up over these CPUs";
    if (reading->members && is_by_cpu(served) && reading->members < idset_size(&selection->cpus))
        return pool_printf(reader->pool, "only %zu of the CPUs", reading->members);
    if (reading->members && !is_by_cpu(served) && selection->splits_cores)
        return "all of their cores";
    if (strcmp(reading->instance, selection->instance) == 0)
        return NULL;
    return reader->tree->is_of_totals ? "all core types"
                                      : pool_printf(reader->pool, "all of %s", reading->instance);
}

/* The rest of the help's line that begins so, or NULL. */
static const char *help_line(struct pool *pool, const char *help, const char *start)
{
    const char *line = text_after(strstr(help, start) ?: "", start);

    return line ? text_sanitize(pool_slice(pool, line, strcspn(line, "\n"))) : NULL;
}

/*
 * The help has the brief description on one line, the full one, a blank line, and notes. Those have
 * a line for each core type that describes the metric in words of its own.
 */
static const char *description_in(struct pool *pool, const char *help, const char *core_type)
{
    const char *own = help_line(pool, help, pool_printf(pool, "\nOn %s: ", core_type));
    char *full = pool_copy(pool, help), *notes = strstr(full, "\n\n"), *brief;

    if (own)
        return own;
    if (notes)
        *notes = '\0';
    brief = text_sanitize(strsep(&full, "\n"));
    if (!full)
        return brief;
    for (char *end = full; (end = strchr(end, '\n'));)
        *end = ' ';
    return node_describe(pool, brief, text_sanitize(full));
}

/* A period's threshold is applied to its values, and not to those of its last sample. */
static struct node *node_of(const struct reader *reader, const struct served_node *served)
{
    struct pool *pool = reader->pool;
    const char *core_type = reader->selection->subject.core_type ?: "";
    const char *scale = help_line(pool, served->help, "\nThe result is multiplied by ");
    struct node *node = pool_new(pool, struct node);

    *node = served->node;
    node->scale = scale ? strtod(scale, NULL) : 1;
    node->description = description_in(pool, served->help, core_type);
    node->threshold =
        help_line(pool, served->help, pool_printf(pool, "\nIts threshold on %s is ", core_type))
            ?: help_line(pool, served->help, "\nIts threshold is ");
    node->value = number_for(reader, served->value);
    node->dutycycle = duty_cycle_of(reader, served->dutycycle);
    node->is_over = reader->sampler->is_period ? NAN : number_for(reader, served->threshold);
    node->remark = remark_on(reader, served);
    return node;
}

struct view tree_view(struct pool *pool, const struct tree *tree, const struct sampler *sampler,
                      const struct tree_selection *selection)
{
    const struct reader reader = {pool, tree, sampler, selection};
    struct view view = {.subject = selection->subject};

    list_each (served, &tree->nodes) {
        struct node *node = node_of(&reader, served);
        const double *interval = watched_value(served->interval, "");

        if (counts_only_elsewhere(&reader, served, node)) {
            list_add(pool, &view.left_out, node->name);
            continue;
        }
        list_add(pool, &view.nodes, node);
        if (isnan(node->value))
            continue;
        view.method = MAX(view.method, reading_for(&reader, served->value)->method);
        if (sampler->is_period)
            view.seconds = sampler_seconds(sampler);
        else if (interval)
            view.seconds = MAX(view.seconds, *interval);
    }
    return view;
}
