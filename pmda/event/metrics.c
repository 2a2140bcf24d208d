/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/metrics.h"

#include "common/text.h"
#include "event/formula_parts.h"
#include "event/hints.h"
#include "event/metric_names.h"
#include "event/modifiers.h"

/* The metrics of one line that have the same fault. */
struct fault {
    const struct chosen *first;
    size_t count;
};

struct walk {
    struct resolver *resolver;
    struct pool *pool;
    struct outputs *outputs;
    section_set section; /* of cgroups, whose line or bundle is being read */
    struct part_maker maker;
    LIST(struct chosen *) metrics;
    struct table by_name;
};

static struct walk walk_start(struct resolver *resolver, struct outputs *outputs)
{
    struct pool *pool = &resolver->set->pool;

    return (struct walk){resolver, pool, outputs,
                         .maker = {resolver, pool, .events = {resolver, .outputs = outputs}}};
}

static const char *perf_name_of(struct walk *walk, const struct chosen *metric)
{
    const char *name;

    if (!formula_definition(metric->formula)->from_table || *metric->request.modifiers)
        return NULL;
    name = event_tables_find_metric(walk->resolver->machine, metric->name).at[0]->perf_name;
    /* perf cannot be asked for the second formula of a name. */
    return text_alike(table_metric_name(walk->pool, name), metric->name) ? name : NULL;
}

static struct output output_for(struct walk *walk, struct chosen *metric)
{
    const struct formula_request *request = &metric->request;
    const char *tree = request->bundle
                           ? pool_printf(walk->pool, "ratio.%s", request->bundle->bundle->name)
                           : "metric";
    const char *leaf = pool_printf(walk->pool, "%s%s%s", metric->name,
                                   *request->modifiers ? "_" : "", request->modifiers);

    if (request->target == TARGET_SYSTEM)
        metric->formula->total_name = pool_printf(walk->pool, "%s.total.%s", tree, leaf);
    metric->full_name =
        pool_printf(walk->pool, "%s%s.%s", target_rules(request->target)->name_prefix, tree, leaf);
    return (struct output){.kind = request->bundle ? OUTPUT_RATIO : OUTPUT_METRIC,
                           .target = request->target,
                           .sections = walk->section,
                           .origin = request->origin,
                           .name = metric->full_name,
                           .optional = request->optional,
                           .formula = metric->formula};
}

static void serve(struct walk *walk, struct chosen *metric)
{
    struct outputs *outputs = walk->outputs;
    struct output output = output_for(walk, metric);

    if (events_are_full(walk->resolver->set))
        metric->error = "the config is too large; shorten it";
    else
        metric->error = outputs_check(outputs, &output) ?: formula_parts_add(&walk->maker, metric);
    if (!metric->formula->parts.count) {
        output.formula = NULL;
        output.optional |= metric->has_nothing_to_measure;
        outputs_refuse_quietly(outputs, output, metric->error);
        return;
    }
    metric->formula->perf_name = perf_name_of(walk, metric);
    outputs_add(outputs, &output);
    metric->output = *list_last(&outputs->set->outputs);
}

static const struct chosen *metric_for(struct walk *walk, const char *name,
                                       const struct formula_request *request)
{
    struct pool scratch = {0};
    const char *key = pool_printf(&scratch, "%s:%s", text_fold(&scratch, name), request->modifiers);
    struct chosen *metric = table_get_text(&walk->by_name, key);

    if (!metric) {
        metric = pool_new(walk->pool, struct chosen);
        *metric = (struct chosen){name, .request = *request,
                                  .formula = pool_new(walk->pool, struct formula)};
        table_put_text(walk->pool, &walk->by_name, pool_copy(walk->pool, key), metric);
        list_add(walk->pool, &walk->metrics, metric);
        serve(walk, metric);
    }
    if (metric->output)
        metric->output->sections |= walk->section;
    pool_free(&scratch);
    return metric;
}

static void report(struct walk *walk, const struct metric_choice *choice, enum severity severity,
                   const char *text)
{
    problem_add(&walk->resolver->set->problems, choice->optional ? SEVERITY_NOTE : severity,
                choice->origin, "%s%s", choice->optional ? OPTIONAL_PREFIX : "", text);
}

/* A broken definition was reported when its line was read. */
static bool is_broken(const struct walk *walk, const struct chosen *metric)
{
    const struct definition *own =
        definitions_find(&walk->resolver->config->metrics.definitions, metric->name);

    return own && own->broken;
}

/* Few machines can count all of a large group, so the gaps in one are only warnings. */
static enum severity severity_of(const struct fault *fault, bool some_served)
{
    if (fault->first->has_nothing_to_measure)
        return SEVERITY_NOTE;
    return some_served ? SEVERITY_WARNING : SEVERITY_ERROR;
}

static void add_chosen(struct walk *walk, const struct metric_choice *choice,
                       const text_list *names, enum target_kind target)
{
    const struct formula_request request = {choice->origin, choice->modifiers, target,
                                            .optional = choice->optional};
    struct pool scratch = {0};
    LIST(struct fault *) faults = {0};
    struct table seen = {0}, by_error = {0};
    bool some_served = false;

    list_each (name, names) {
        const struct chosen *metric = metric_for(walk, *name, &request);
        struct fault *fault;

        some_served |= metric->output != NULL;
        if (!metric->error || is_broken(walk, metric) ||
            !table_add(&scratch, &seen, &metric, sizeof(metric)))
            continue;
        if (!(fault = table_get_text(&by_error, metric->error))) {
            fault = pool_new(&scratch, struct fault);
            fault->first = metric;
            table_put_text(&scratch, &by_error, metric->error, fault);
            list_add(&scratch, &faults, fault);
        }
        fault->count++;
    }
    list_each (fault, &faults)
        report(walk, choice, severity_of(*fault, some_served),
               pool_printf(&scratch, "%s%s: %s", (*fault)->first->name,
                           (*fault)->count > 1
                               ? pool_printf(&scratch, " and %zu more", (*fault)->count - 1)
                               : "",
                           (*fault)->first->error));
    pool_free(&scratch);
}

static void add_choice(struct walk *walk, const struct metric_choice *choice,
                       enum target_kind target)
{
    text_list names = metric_names_chosen(walk->resolver, choice->name);

    if (!modifiers_valid(choice->modifiers))
        problem_add(&walk->resolver->set->problems, SEVERITY_ERROR, choice->origin, "%s",
                    hint_unknown_modifier(walk->pool, choice->modifiers, choice->modifiers));
    else if (!names.count)
        report(walk, choice, SEVERITY_ERROR, metric_names_explain(walk->resolver, choice->name));
    else
        add_chosen(walk, choice, &names, target);
}

static void add_thresholds(struct walk *walk)
{
    list_each (metric, &walk->metrics)
        if ((*metric)->output && !events_are_full(walk->resolver->set))
            formula_parts_add_threshold(&walk->maker, *metric);
}

void metrics_add_ratios(struct resolver *resolver, struct outputs *outputs,
                        const struct output *whole)
{
    const struct formula_request request = {whole->origin, "", whole->target, true, whole};
    struct walk walk = walk_start(resolver, outputs);

    walk.section = whole->sections;
    list_each (ratio, &whole->bundle->ratios.list)
        metric_for(&walk, (*ratio)->name, &request);
    add_thresholds(&walk);
}

void metrics_resolve(struct resolver *resolver, struct outputs *outputs, enum target_kind target)
{
    struct walk walk = walk_start(resolver, outputs);

    if (target == TARGET_SYSTEM) {
        list_each (choice, &resolver->config->metrics.choices)
            add_choice(&walk, choice, target);
    } else {
        list_each (section, sections_for(resolver->config, target)) {
            walk.section = (*section)->bit;
            list_each (choice, &(*section)->metrics)
                add_choice(&walk, choice, target);
        }
    }
    add_thresholds(&walk);
}
