/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/formula_parts.h"

#include <stdlib.h>

#include "event/metric_names.h"
#include "machine/literals.h"

/* A formula being compiled, once for the machine or once for each core type. */
struct attempt {
    struct part_maker *maker;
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
    struct part_maker *maker = attempt->maker;
    struct compiler *compiler = &attempt->compiler;

    attempt->names = (struct metric_names){
        .events = &maker->events,
        .request = attempt->request,
        .programs = attempt->is_threshold && !assumes_smt ? &maker->programs : NULL};
    *compiler = (struct compiler){maker->resolver, metric_names_for(&attempt->names), core,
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
    const struct machine *machine = attempt->maker->resolver->machine;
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
    struct resolver *resolver = attempt->maker->resolver;
    const struct program *program = &attempt->compiler.program;

    if (attempt->request->target == TARGET_SYSTEM)
        return scope_check(resolver, program);
    if (scope_of(resolver->machine, program) == SCOPE_CPU)
        return NULL;
    return "only a formula of each CPU's own events can be split by cgroup; move it under "
           "[metrics]";
}

/*
 * A constant has no instances, yet it may be one core type's part, or replace a formula that
 * needs SMT. The CPU clock takes no counter, and gives it those of the CPUs.
 */
static const char *add_instances(struct attempt *attempt, enum scope scope)
{
    struct part_maker *maker = attempt->maker;
    struct compiler *compiler = &attempt->compiler;
    const struct formula_input *clock;
    const char *error;

    if (compiler->program.inputs.count ||
        (!compiler->core && (scope == SCOPE_NONE || scope == SCOPE_MACHINE)))
        return NULL;
    if (!(error = formula_events_find(&maker->events, attempt->request, compiler->core, "cpu-clock",
                                      AUTHOR_TABLE, &clock)))
        list_add(maker->pool, &compiler->program.inputs,
                 formula_input_copy(maker->pool, clock, &compiler->events));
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
    struct part_maker *maker = attempt->maker;
    const struct output *whole = attempt->request->bundle;
    const struct program *program = &attempt->compiler.program;

    if (!program->inputs.count)
        return "it names none of the bundle's outputs; mend the bundle file";
    formula->total_has_no_value = leaves_out_a_core_type(maker->resolver->machine, program);
    if (formula->total_has_no_value && whole->target != TARGET_SYSTEM)
        return "some core types cannot count it, and a cgroup or process runs on all; use the "
               "ratio by core type, for the machine";
    if (!attempt->is_threshold && attempt->names.output_events.count > 1)
        list_add(
            maker->pool, &maker->resolver->set->weak_groups,
            {whole->origin, attempt->metric->full_name, .events = attempt->names.output_events});
    formula->indom_key = whole->indom_key;
    list_add(
        maker->pool, &formula->parts,
        {.definition = described_by(attempt), .program = *program, .instances = whole->instances});
    return NULL;
}

/* Counts what has been compiled, and makes it a part of the formula. */
static const char *add_part(struct attempt *attempt, struct formula *formula, enum scope *scope)
{
    struct part_maker *maker = attempt->maker;
    struct compiler *compiler = &attempt->compiler;
    enum scope joined;
    const char *error;

    if (attempt->request->bundle)
        return add_ratio_part(attempt, formula);
    joined = scope_join(*scope, scope_of_attempt(attempt));
    error = check_measured(attempt) ?: check_scope(attempt) ?: add_instances(attempt, joined);
    if (error || (error = formula_events_add(&maker->events, attempt->request, &compiler->events)))
        return error;
    list_each (group, &compiler->weak_groups) {
        group->origin = attempt->request->origin;
        list_add(maker->pool, &maker->resolver->set->weak_groups, *group);
    }
    list_add(
        maker->pool, &formula->parts,
        {.core = compiler->core, .definition = attempt->definition, .program = compiler->program});
    *scope = scope_join(joined, scope_of(maker->resolver->machine, &compiler->program));
    return NULL;
}

static int by_core_type(const void *a, const void *b)
{
    return THREE_WAY(((const struct formula_part *)a)->core->type,
                     ((const struct formula_part *)b)->core->type);
}

/*
 * A ratio is left out quietly where the machine cannot count its outputs, and a broken one was
 * reported when it was read. Any other fault is the bundle file's.
 */
static void report_ratio(const struct attempt *attempt, const char *error)
{
    const struct definition *ratio = attempt->definition;

    if (attempt->names.lacks_output || attempt->metric->formula->total_has_no_value ||
        ratio->broken)
        return;
    problem_add(&attempt->maker->resolver->set->problems, SEVERITY_ERROR, ratio->value.origin,
                "%s: %s", ratio->name, error);
}

static const char *add_parts(struct part_maker *maker, struct chosen *metric)
{
    struct attempt attempt = {.maker = maker, .metric = metric, .request = &metric->request};
    const char *error = compile(&attempt, NULL, false), *first_error = NULL, *other_core = NULL;

    if (!attempt.names.differs_by_core) {
        error = error ?: add_part(&attempt, metric->formula, &metric->scope);
        if (error && metric->request.bundle)
            report_ratio(&attempt, error);
        return error;
    }
    if (metric->request.target != TARGET_SYSTEM)
        return "it differs between core types, and a cgroup or process runs on all; move it under "
               "[metrics], or count a bundle such as ipc or topdown";
    list_each (core, &maker->resolver->machine->cores) {
        error =
            compile(&attempt, *core, false) ?: add_part(&attempt, metric->formula, &metric->scope);
        if (attempt.names.is_for_another_core)
            other_core = error;
        else if (error && !first_error)
            first_error = pool_printf(maker->pool, "on %s, %s", (*core)->name, error);
    }
    /* The first part gives the labels and the help. Intel's larger cores have the lowest type. */
    list_sort(&metric->formula->parts, by_core_type);
    return first_error || metric->formula->parts.count ? first_error : other_core;
}

static void set_instances(struct part_maker *maker, const struct chosen *metric, enum scope scope,
                          struct formula *formula)
{
    if (metric->request.target == TARGET_SYSTEM && !metric->request.bundle)
        scope_apply(maker->resolver, scope, formula);
}

const char *formula_parts_add(struct part_maker *maker, struct chosen *metric)
{
    const char *error = add_parts(maker, metric);

    if (metric->formula->parts.count)
        set_instances(maker, metric, metric->scope, metric->formula);
    list_each (part, &metric->formula->parts)
        table_put_text(
            maker->pool, &maker->programs,
            metric_names_key(maker->pool, &metric->request, part->core, part->definition),
            &part->program);
    return error;
}

/* A table's threshold has not been parsed yet, and a user's with an error has been reported. */
static bool has_threshold(const struct definition *definition)
{
    if (definition->from_table)
        return definition->threshold.text != NULL;
    return definition->threshold.expr != NULL;
}

/* The metric is served without it, so only the user's own threshold is worth an error. */
void formula_parts_add_threshold(struct part_maker *maker, struct chosen *metric)
{
    struct formula *threshold = pool_new(maker->pool, struct formula);
    struct formula_request request = metric->request;
    struct attempt attempt = {maker, metric, &request, .is_threshold = true};
    enum scope scope = metric->scope;

    request.optional |= formula_definition(metric->formula)->from_table;
    list_each (part, &metric->formula->parts) {
        const struct definition *definition = part->definition;
        const char *error;

        if (!has_threshold(definition))
            continue;
        error = compile(&attempt, (struct pmu *)part->core, false)
                    ?: add_part(&attempt, threshold, &scope);
        if (error)
            problem_add(&maker->resolver->set->problems,
                        request.optional ? SEVERITY_NOTE : SEVERITY_ERROR,
                        definition->from_table ? request.origin : definition->threshold.origin,
                        "%s is served without its threshold: %s", metric->name, error);
    }
    threshold->total_name = metric->formula->total_name;
    set_instances(maker, metric, scope, threshold);
    if (threshold->parts.count)
        metric->formula->threshold = threshold;
}
