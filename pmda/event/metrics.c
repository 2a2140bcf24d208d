/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/metrics.h"

#include <stdlib.h>

#include "common/text.h"
#include "event/hints.h"
#include "event/metric_names.h"
#include "event/modifiers.h"
#include "event/scope.h"
#include "machine/literals.h"

/* One formula that has been asked for. */
struct chosen {
    const char *name, *full_name; /* "ipc", and its output's "ratio.ipc.ipc" */
    struct formula_request request;
    struct formula *formula;
    struct output *output; /* NULL if it is refused */
    const char *error;     /* why; or why one core type has no values */
    bool has_nothing_to_measure;
    enum scope scope;
};

/* The metrics of one line that have the same fault. */
struct fault {
    const struct chosen *first;
    size_t count;
};

struct walk {
    struct resolver *resolver;
    struct pool *pool;
    struct formula_events events;
    LIST(struct chosen *) metrics;
    struct table by_name;
    section_set section;   /* of cgroups, whose line or bundle is being read */
    struct table programs; /* for the thresholds, which name them */
};

/* A formula being compiled, once for the machine or once for each core type. */
struct attempt {
    struct walk *walk;
    struct chosen *metric;
    const struct formula_request *request;
    bool is_threshold;
    struct metric_names names;
    struct compiler compiler;
    const struct definition *definition;
};

/* A variant may replace a ratio's formula, but not its help, unit or threshold. */
static const struct definition *described_by(const struct attempt *attempt)
{
    const struct output *whole = attempt->request->bundle;

    return whole ? definitions_find(&whole->bundle->ratios, attempt->metric->name)
                 : attempt->definition;
}

static const char *compile(struct attempt *attempt, struct pmu *core, bool assumes_smt)
{
    struct walk *walk = attempt->walk;
    struct compiler *compiler = &attempt->compiler;

    attempt->names = (struct metric_names){
        .events = &walk->events,
        .request = attempt->request,
        .programs = attempt->is_threshold && !assumes_smt ? &walk->programs : NULL};
    *compiler = (struct compiler){walk->resolver, metric_names_for(&attempt->names), core,
                                  attempt->request->target, .assumes_smt = assumes_smt};
    attempt->definition = metric_names_find(compiler, attempt->metric->name);
    if (compiler->error)
        return compiler->error;
    if (attempt->is_threshold)
        return compiler_compile_threshold(compiler, described_by(attempt));
    return compiler_compile(compiler, attempt->definition);
}

/* The scope is the same whether SMT is on or off, since a metric's descriptor must never change. */
static enum scope scope_of_attempt(const struct attempt *attempt)
{
    const struct machine *machine = attempt->walk->resolver->machine;
    const struct compiler *compiler = &attempt->compiler;
    enum scope scope = scope_of(machine, &compiler->program);
    struct attempt with_smt = *attempt;

    if (compiler->needs_whole_machine)
        return SCOPE_MACHINE;
    if ((compiler->asks_for_smt || attempt->is_threshold) &&
        !literal_smt_is_on(&machine->topology) && !compile(&with_smt, compiler->core, true))
        scope = scope_join(scope, scope_of(machine, &with_smt.compiler.program));
    return scope;
}

static const char *check_scope(const struct attempt *attempt)
{
    struct resolver *resolver = attempt->walk->resolver;
    const struct program *program = &attempt->compiler.program;

    if (attempt->request->target == TARGET_SYSTEM)
        return scope_check(resolver, program);
    if (scope_of(resolver->machine, program) == SCOPE_CPU)
        return NULL;
    return "only a formula of each CPU's own events can be split by cgroup; move it under "
           "[metrics]";
}

/*
 * A constant has no instances, yet it may be one core type's part, or stand for a formula that
 * needs SMT. The CPU clock takes no counter, and gives it those of the CPUs.
 */
static const char *add_instances(struct attempt *attempt, enum scope scope)
{
    struct walk *walk = attempt->walk;
    struct compiler *compiler = &attempt->compiler;
    const struct formula_input *clock;
    const char *error;

    if (compiler->program.inputs.count ||
        (!compiler->core && (scope == SCOPE_NONE || scope == SCOPE_MACHINE)))
        return NULL;
    if (!(error = formula_events_find(&walk->events, attempt->request, compiler->core, "cpu-clock",
                                      AUTHOR_TABLE, &clock)))
        list_add(walk->pool, &compiler->program.inputs,
                 formula_input_copy(walk->pool, clock, &compiler->events));
    return error;
}

/* The tables say "... if #has_pmem > 0 else 0", but what was not measured is not 0. */
static const char *check_measured(struct attempt *attempt)
{
    const struct compiler *compiler = &attempt->compiler;

    if (attempt->is_threshold || !attempt->definition->from_table || compiler->asks_for_smt ||
        !compiler->is_zero)
        return NULL;
    attempt->metric->has_nothing_to_measure = true;
    return "this machine lacks what it measures; nothing need be done";
}

/*
 * Topdown has level 2 only on a hybrid CPU's larger cores. Beside a level 1 that is over all of
 * them, a child could exceed its parent.
 */
static bool leaves_out_a_core_type(const struct machine *machine, const struct program *program)
{
    list_each (core, &machine->cores)
        list_each (input, &program->inputs)
            if ((*core)->has_had_a_cpu && !formula_input_counts_on(*input, *core))
                return machine_is_hybrid(machine);
    return false;
}

/*
 * A ratio has its bundle's events and instances. Its weak group leaves out the ratios that it
 * names, so that a bundle can say what belongs together.
 */
static const char *add_ratio_part(struct attempt *attempt, struct formula *formula)
{
    struct walk *walk = attempt->walk;
    const struct output *whole = attempt->request->bundle;
    const struct program *program = &attempt->compiler.program;

    if (!program->inputs.count)
        return "it names none of the bundle's outputs; mend the bundle file";
    formula->total_has_no_value = leaves_out_a_core_type(walk->resolver->machine, program);
    if (formula->total_has_no_value && whole->target != TARGET_SYSTEM)
        return "some core types cannot count it, and a cgroup or process runs on all; use the "
               "ratio by core "
               "type, for the machine";
    if (!attempt->is_threshold && attempt->names.output_events.count > 1)
        list_add(
            walk->pool, &walk->resolver->set->weak_groups,
            {whole->origin, attempt->metric->full_name, .events = attempt->names.output_events});
    formula->indom_key = whole->indom_key;
    list_add(
        walk->pool, &formula->parts,
        {.definition = described_by(attempt), .program = *program, .instances = whole->instances});
    return NULL;
}

/* Counts what has been compiled, and makes it a part of the formula. */
static const char *add_part(struct attempt *attempt, struct formula *formula, enum scope *scope)
{
    struct walk *walk = attempt->walk;
    struct compiler *compiler = &attempt->compiler;
    enum scope joined;
    const char *error;

    if (attempt->request->bundle)
        return add_ratio_part(attempt, formula);
    joined = scope_join(*scope, scope_of_attempt(attempt));
    error = check_measured(attempt) ?: check_scope(attempt) ?: add_instances(attempt, joined);
    if (error || (error = formula_events_add(&walk->events, attempt->request, &compiler->events)))
        return error;
    list_each (group, &compiler->weak_groups) {
        group->origin = attempt->request->origin;
        list_add(walk->pool, &walk->resolver->set->weak_groups, *group);
    }
    list_add(
        walk->pool, &formula->parts,
        {.core = compiler->core, .definition = attempt->definition, .program = compiler->program});
    *scope = scope_join(joined, scope_of(walk->resolver->machine, &compiler->program));
    return NULL;
}

static int by_core_type(const void *a, const void *b)
{
    return THREE_WAY(((const struct formula_part *)a)->core->type,
                     ((const struct formula_part *)b)->core->type);
}

/* Returns the first error. Some core types may have their parts all the same. */
static const char *add_parts(struct walk *walk, struct chosen *metric)
{
    struct attempt attempt = {.walk = walk, .metric = metric, .request = &metric->request};
    const char *error = compile(&attempt, NULL, false), *first_error = NULL, *other_core = NULL;

    if (!attempt.names.differs_by_core)
        return error ?: add_part(&attempt, metric->formula, &metric->scope);
    if (metric->request.target != TARGET_SYSTEM)
        return "it differs between core types, and a cgroup or process runs on all; move it under "
               "[metrics], "
               "or count a bundle such as ipc or topdown";
    list_each (core, &walk->resolver->machine->cores) {
        error =
            compile(&attempt, *core, false) ?: add_part(&attempt, metric->formula, &metric->scope);
        if (attempt.names.is_for_another_core)
            other_core = error;
        else if (error && !first_error)
            first_error = pool_printf(walk->pool, "on %s, %s", (*core)->name, error);
    }
    /* The first part gives the labels and the help. Intel's larger cores have the lowest type. */
    list_sort(&metric->formula->parts, by_core_type);
    return first_error || metric->formula->parts.count ? first_error : other_core;
}

static void set_instances(struct walk *walk, const struct chosen *metric, enum scope scope,
                          struct formula *formula)
{
    if (metric->request.target == TARGET_SYSTEM && !metric->request.bundle)
        scope_apply(walk->resolver, scope, formula);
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
    struct outputs *outputs = walk->events.outputs;
    struct output output = output_for(walk, metric);

    if (walk->pool->bytes > RESOLVED_SIZE_MAX)
        metric->error = "the config is too large; shorten it";
    else
        metric->error = outputs_check(outputs, &output) ?: add_parts(walk, metric);
    if (!metric->formula->parts.count) {
        output.formula = NULL;
        output.optional |= metric->has_nothing_to_measure;
        outputs_refuse_quietly(outputs, output, metric->error);
        return;
    }
    set_instances(walk, metric, metric->scope, metric->formula);
    metric->formula->perf_name = perf_name_of(walk, metric);
    outputs_add(outputs, &output);
    metric->output = *list_last(&outputs->set->outputs);
    list_each (part, &metric->formula->parts)
        table_put_text(walk->pool, &walk->programs,
                       metric_names_key(walk->pool, &metric->request, part->core, part->definition),
                       &part->program);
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

/* The metric is served without it, so only the user's own threshold is worth an error. */
static void add_threshold(struct walk *walk, struct chosen *metric)
{
    struct formula *threshold = pool_new(walk->pool, struct formula);
    struct formula_request request = metric->request;
    struct attempt attempt = {walk, metric, &request, .is_threshold = true};
    enum scope scope = metric->scope;

    request.optional |= formula_definition(metric->formula)->from_table;
    list_each (part, &metric->formula->parts) {
        const struct definition *definition = part->definition;
        const char *error;

        if (!(definition->from_table ? definition->threshold.text != NULL
                                     : definition->threshold.expr != NULL))
            continue;
        if ((error = compile(&attempt, (struct pmu *)part->core, false)
                         ?: add_part(&attempt, threshold, &scope)))
            problem_add(&walk->resolver->set->problems,
                        request.optional ? SEVERITY_NOTE : SEVERITY_ERROR,
                        definition->from_table ? request.origin : definition->threshold.origin,
                        "%s is served without its threshold: %s", metric->name, error);
    }
    threshold->total_name = metric->formula->total_name;
    set_instances(walk, metric, scope, threshold);
    if (threshold->parts.count)
        metric->formula->threshold = threshold;
}

static void add_thresholds(struct walk *walk)
{
    list_each (metric, &walk->metrics)
        if ((*metric)->output && walk->pool->bytes <= RESOLVED_SIZE_MAX)
            add_threshold(walk, *metric);
}

void metrics_add_ratios(struct resolver *resolver, struct outputs *outputs,
                        const struct output *whole)
{
    const struct formula_request request = {whole->origin, "", whole->target, true, whole};
    struct walk walk = {resolver, &resolver->set->pool, .events = {resolver, .outputs = outputs},
                        .section = whole->sections};

    list_each (ratio, &whole->bundle->ratios.list)
        metric_for(&walk, (*ratio)->name, &request);
    add_thresholds(&walk);
}

void metrics_resolve(struct resolver *resolver, struct outputs *outputs, enum target_kind target)
{
    const struct config *config = resolver->config;
    const cgroup_section_list *sections = sections_for(config, target);
    struct walk walk = {resolver, &resolver->set->pool, .events = {resolver, .outputs = outputs}};

    for (size_t i = 0; target == TARGET_SYSTEM && i < config->metrics.choices.count; i++)
        add_choice(&walk, &config->metrics.choices.at[i], target);
    for (size_t i = 0; target != TARGET_SYSTEM && i < sections->count; i++) {
        walk.section = sections->at[i]->bit;
        list_each (choice, &sections->at[i]->metrics)
            add_choice(&walk, choice, target);
    }
    add_thresholds(&walk);
}
