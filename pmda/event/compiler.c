/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/compiler.h"

#include <string.h>

#include "common/text.h"
#include "event/emit.h"
#include "event/formula_events.h"
#include "event/intrinsics.h"
#include "machine/literals.h"

enum {
    PARTS_MAX = 8 * STEPS_MAX,
    /* Each level takes a stack frame, and a + b + c has two. No formula by itself has more. */
    OPERATOR_DEPTH_MAX = EXPR_PARTS_MAX
};

static struct result compile(struct compiler *compiler, const struct expr *expr);

static bool may_be_grouped(const struct compiler *compiler, const struct definition *definition)
{
    if (definition->grouping == GROUP_UNLESS_SMT)
        return !literal_smt_is_on(&compiler->resolver->machine->topology);
    return definition->grouping != GROUP_NEVER;
}

/* Returns how many inputs the result depends on. */
static size_t add_weak_group(struct compiler *compiler, const struct definition *definition,
                             struct result result)
{
    const struct program *program = &compiler->program;
    struct weak_group group = {.unless_watchdog = definition->grouping == GROUP_UNLESS_WATCHDOG,
                               .is_inner = compiler->depth > 1,
                               .name = definition->name};
    struct pool scratch = {0};
    bool *used = pool_alloc(&scratch, compiler->steps.list.count + 1, sizeof(*used));
    size_t inputs = 0;

    for (int i = result.step; i >= 0; i--) {
        const struct step *step = &compiler->steps.list.at[i];

        if (i < result.step && !used[i])
            continue;
        for (unsigned n = 0; n < step_argument_count(step); n++)
            used[step->arguments[n]] = true;
        if (step->op != EXPR_NAME)
            continue;
        inputs++;
        formula_input_list_events(compiler_pool(compiler), program->inputs.at[step->arguments[0]],
                                  &group.events);
    }
    pool_free(&scratch);
    if (inputs > 1 && may_be_grouped(compiler, definition))
        list_add(compiler_pool(compiler), &compiler->weak_groups, group);
    return inputs;
}

/*
 * To a user's formula, a table's metric is the value that is served, which is per second. But in
 * "tma_info_thread_clks / duration_time" and in "tma_info_thread_clks - cycles" it can only mean
 * the count of the whole interval.
 */
static struct result compile_users(struct compiler *compiler, const struct expr *expr)
{
    struct reference *reference = &compiler->references[compiler->depth - 1];
    struct result with_counts = compile(compiler, expr), with_rates;

    if (!reference->names_table_count || !result_depends_on_interval(compiler, with_counts))
        return with_counts;
    reference->takes_tables_per_second = true;
    with_rates = compile(compiler, expr);
    if (result_mixes_degrees(compiler, with_rates) && !result_mixes_degrees(compiler, with_counts))
        return with_counts;
    return with_rates;
}

/* A table's formula is parsed only when it is needed. */
static struct result compile_written(struct compiler *compiler, const struct definition *definition,
                                     const struct written_expr *written)
{
    const struct expr *expr = written->expr;
    const char *error = NULL;

    if (definition->from_table && !(expr = expr_parse(&compiler->scratch, written->text, &error)))
        return emit_error(compiler,
                          pool_printf(compiler_pool(compiler), "%.300s is of no use for it, as %s",
                                      written->origin.file, error));
    if (!expr || definition->broken)
        return emit_error(compiler, pool_printf(compiler_pool(compiler),
                                                "its definition has an error; mend %.300s",
                                                written->origin.file));
    return definition->from_table ? compile(compiler, expr) : compile_users(compiler, expr);
}

static struct result report_cycle(struct compiler *compiler, unsigned from)
{
    const char *name = compiler->references[from].definition->name;
    text_list names = {0};

    for (unsigned i = from; i < compiler->depth; i++)
        list_add(&compiler->scratch, &names, compiler->references[i].definition->name);
    compiler->error = pool_printf(compiler_pool(compiler),
                                  "the formulas form a cycle, %s -> %s; take one out of it",
                                  text_join(&compiler->scratch, &names, " -> ", 8), name);
    return result_constant(NAN);
}

static void remember(struct compiler *compiler, struct table *results,
                     const struct definition *definition, struct result result)
{
    struct pool *scratch = &compiler->scratch;

    table_put_copy(scratch, results, &definition, sizeof(definition),
                   memcpy(pool_new(scratch, struct result), &result, sizeof(result)));
}

static const struct program *existing_program(struct compiler *compiler,
                                              const struct definition *definition)
{
    const struct program *program =
        compiler->names.existing ? compiler->names.existing(compiler, definition) : NULL;

    /* compile_users() may need the counts of the whole interval. */
    if (program && program->is_per_second && !compiler_reference(compiler)->definition->from_table)
        return NULL;
    return program;
}

static void note_correction(struct compiler *compiler, const struct definition *definition)
{
    list_each (noted, &compiler->program.corrected)
        if (*noted == definition)
            return;
    if (definition->correction || definition->is_mean_latency)
        list_add(compiler_pool(compiler), &compiler->program.corrected, definition);
}

static struct result compile_definition(struct compiler *compiler,
                                        const struct definition *definition)
{
    struct table *shared = &compiler->results;
    struct table *own =
        compiler->depth ? &compiler->references[compiler->depth - 1].results : shared;
    const struct result *known = table_get(own, &definition, sizeof(definition))
                                     ?: table_get(shared, &definition, sizeof(definition));
    const struct program *existing = existing_program(compiler, definition);
    struct result result;
    size_t inputs = 0;

    if (known)
        return *known;
    for (unsigned i = 0; i < compiler->depth; i++)
        if (compiler->references[i].definition == definition &&
            !compiler->references[i].is_threshold)
            return report_cycle(compiler, i);
    if (compiler->depth == REFERENCE_DEPTH_MAX)
        return emit_error(compiler,
                          pool_printf(compiler_pool(compiler),
                                      "formulas name each other more than %d deep; write some "
                                      "of them out",
                                      REFERENCE_DEPTH_MAX));
    compiler->references[compiler->depth++] = (struct reference){.definition = definition};
    note_correction(compiler, definition);
    result = existing ? emit_program(compiler, existing)
                      : compile_written(compiler, definition, &definition->value);
    if (!existing && !compiler->error)
        inputs = add_weak_group(compiler, definition, result);
    compiler->depth--;
    /* Each formula that divides by the cycles needs them in its own group. */
    remember(compiler, inputs == 1 ? own : shared, definition, result);
    return result;
}

static struct result compile_named_formula(struct compiler *compiler,
                                           const struct definition *definition)
{
    struct reference *reference = &compiler->references[compiler->depth - 1];
    struct result result = compile_definition(compiler, definition);

    if (!definition->from_table || reference->definition->from_table)
        return result;
    reference->names_table_count |= result_depends_on_interval(compiler, result);
    return reference->takes_tables_per_second ? emit_per_second(compiler, result) : result;
}

static struct result compile_name(struct compiler *compiler, const struct expr *expr)
{
    struct reference *reference = &compiler->references[compiler->depth - 1];
    const struct definition *definition = compiler->names.formula(compiler, expr->name);
    const struct formula_input *input = table_get_text(&reference->inputs, expr->name);
    const char *error;

    if (compiler->error)
        return result_constant(NAN);
    if (input)
        return emit_count(compiler, input);
    /* A formula may have the name of the event that it is made of. */
    if (definition && (definition != reference->definition || reference->is_threshold))
        return compile_named_formula(compiler, definition);
    if ((error = compiler->names.input(compiler, expr, &input)))
        return definition ? compile_definition(compiler, definition) : emit_error(compiler, error);
    if (!input->is_output)
        input = formula_input_copy(compiler_pool(compiler), input, &compiler->events);
    table_put_text(&compiler->scratch, &reference->inputs, expr->name, (void *)input);
    return emit_count(compiler, input);
}

static struct result compile_aggr_nr(struct compiler *compiler, const struct expr *expr)
{
    struct result count = compile_name(compiler, expr);
    struct step step;

    if (count.step == NO_STEP || compiler->steps.list.at[count.step].op != EXPR_NAME)
        return emit_error(compiler,
                          pool_printf(compiler_pool(compiler),
                                      "aggr_nr() takes an event, and %.100s is a formula; name "
                                      "one of its events",
                                      expr->name));
    step = compiler->steps.list.at[count.step];
    step.op = EXPR_AGGR_NR;
    return result_of_step(emit_step(compiler, step));
}

static bool is_known_at_once(const struct expr *expr)
{
    return expr->op == EXPR_NUMBER || expr->op == EXPR_LITERAL || expr->op == EXPR_HAS_EVENT ||
           expr->op == EXPR_CPUID_MATCHES;
}

/* Whether one side of & or | is enough. As in perf, the other may then name absent events. */
static bool decides(enum expr_op op, struct result side)
{
    return (op == EXPR_AND || op == EXPR_OR) && side.step == NO_STEP &&
           !isnan(expr_apply(op, side.number, NAN, 0));
}

/* As in "cs / 0": whether the constants leave it without a value, whatever is counted. */
static bool never_has_value(enum expr_op op, const struct result *arguments)
{
    /* The 0 that d_ratio() gives for a divisor of 0 is no value of a missing dividend. */
    int first_guess = op == EXPR_D_RATIO ? 1 : 0;
    double numbers[EXPR_ARGUMENTS_MAX];

    for (int guess = first_guess; guess <= 1; guess++) {
        for (size_t n = 0; n < EXPR_ARGUMENTS_MAX; n++)
            numbers[n] = arguments[n].step == NO_STEP ? arguments[n].number : guess;
        if (!isnan(expr_apply(op, numbers[0], numbers[1], numbers[2])))
            return false;
    }
    return true;
}

static struct result compile_branch(struct compiler *compiler, const struct expr *choice,
                                    double condition)
{
    if (isnan(condition))
        return result_constant(NAN);
    return compile(compiler, choice->arguments[condition != 0 ? 1 : 2]);
}

static struct result compile_operator(struct compiler *compiler, const struct expr *expr)
{
    struct step step = {.op = expr->op};
    struct result arguments[EXPR_ARGUMENTS_MAX] = {{0}}, result = result_constant(0);
    bool needs_step = false;
    /* In "event & has_event(event)" the second side goes first, as it may rule the other out. */
    bool swapped =
        (expr->op == EXPR_AND || expr->op == EXPR_OR) && is_known_at_once(expr->arguments[1]);

    for (unsigned n = 0; n < step_argument_count(&step); n++) {
        arguments[n] = compile(compiler, expr->arguments[swapped ? 1 - n : n]);
        if (n == 0 && decides(expr->op, arguments[0]))
            return result_constant(expr->op == EXPR_OR);
        if (expr->op == EXPR_IF && arguments[0].is_constant)
            return compile_branch(compiler, expr, arguments[0].number);
        result.is_constant &= arguments[n].is_constant;
        needs_step |= arguments[n].step != NO_STEP;
    }
    if (never_has_value(expr->op, arguments))
        return result_constant(NAN);
    result.number =
        expr_apply(expr->op, arguments[0].number, arguments[1].number, arguments[2].number);
    for (unsigned n = 0; needs_step && n < step_argument_count(&step); n++)
        step.arguments[n] = emit_result(compiler, arguments[n]);
    if (needs_step)
        result.step = emit_step(compiler, step);
    return result;
}

static struct result compile_nested(struct compiler *compiler, const struct expr *expr)
{
    struct result result;

    if (compiler->operator_depth == OPERATOR_DEPTH_MAX)
        return emit_error(compiler,
                          pool_printf(compiler_pool(compiler),
                                      "with the formulas that it names it is more than %d "
                                      "operators deep; simplify it",
                                      OPERATOR_DEPTH_MAX));
    compiler->operator_depth++;
    result = compile_operator(compiler, expr);
    compiler->operator_depth--;
    return result;
}

static struct result compile(struct compiler *compiler, const struct expr *expr)
{
    const struct formula_input *unused;

    if (compiler->error)
        return result_constant(NAN);
    compiler->parts++;
    if (compiler->parts > PARTS_MAX)
        return emit_size_error(compiler);
    switch (expr->op) {
    case EXPR_NUMBER:
        return result_constant(expr->number);
    case EXPR_LITERAL:
        return intrinsic_literal(compiler, expr->literal);
    case EXPR_DURATION:
        return result_of_step(emit_step(compiler, (struct step){.op = EXPR_DURATION}));
    case EXPR_NAME:
        return compile_name(compiler, expr);
    case EXPR_CPU_TIME:
        return intrinsic_cpu_time(compiler);
    case EXPR_AGGR_NR:
        return compile_aggr_nr(compiler, expr);
    case EXPR_SOURCE_COUNT:
        return intrinsic_source_count(compiler, expr);
    case EXPR_HAS_EVENT:
        return result_constant(!compiler->names.input(compiler, expr, &unused));
    case EXPR_CPUID_MATCHES:
        return intrinsic_cpuid_test(compiler, expr->name);
    default:
        return compile_nested(compiler, expr);
    }
}

static const char *finish(struct compiler *compiler, const struct definition *definition,
                          struct result result)
{
    struct program *program = &compiler->program;
    size_t size;

    /* The tables write either 0 or NaN for what the machine lacks, and the caller refuses a 0. */
    if (definition->from_table && !compiler->depth && !compiler->asks_for_smt &&
        result.is_constant && isnan(result.number))
        result = result_constant(0);
    if (!compiler->error && result.is_constant && !isfinite(result.number))
        compiler->error = "it can never have a value, as it divides by zero or is NaN on this "
                          "machine; check the formula";
    compiler->is_zero = result.is_constant && result.number == 0;
    program->is_per_second = definition->from_table && result_depends_on_interval(compiler, result);
    if (program->is_per_second) {
        program->degree = steps_degree(&compiler->steps, (uint32_t)result.step);
        result = emit_per_second(compiler, result);
    }
    program->result = emit_result(compiler, result);
    program->steps.count = compiler->error ? 0 : compiler->steps.list.count;
    size = program->steps.count * sizeof(struct step);
    program->steps.at =
        memcpy(pool_alloc(compiler_pool(compiler), size, 1), compiler->steps.list.at, size);
    if (program->inputs.count && program_has_step(program, EXPR_CPU_TIME))
        program->clock_input =
            emit_input(compiler, formula_input_once_on_each_cpu(compiler_pool(compiler),
                                                                program->inputs.at[0]));
    pool_free(&compiler->steps.pool);
    pool_free(&compiler->scratch);
    return compiler->error;
}

const char *compiler_compile(struct compiler *compiler, const struct definition *definition)
{
    return finish(compiler, definition, compile_definition(compiler, definition));
}

const char *compiler_compile_threshold(struct compiler *compiler,
                                       const struct definition *definition)
{
    compiler->references[compiler->depth++] =
        (struct reference){.definition = definition, .is_threshold = true};
    return finish(compiler, definition,
                  compile_written(compiler, definition, &definition->threshold));
}
