/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/emit.h"

struct result emit_error(struct compiler *compiler, const char *error)
{
    const struct definition *inner = compiler_reference(compiler)->definition;

    if (compiler->error)
        return result_constant(NAN);
    if (compiler->depth == 1)
        compiler->error = error;
    else if (inner->from_table)
        compiler->error = pool_printf(compiler_pool(compiler), "in %s, %s", inner->name, error);
    else
        compiler->error = pool_printf(compiler_pool(compiler), "in %s (line %d), %s", inner->name,
                                      inner->value.origin.line, error);
    return result_constant(NAN);
}

struct result emit_size_error(struct compiler *compiler)
{
    return emit_error(compiler, pool_printf(compiler_pool(compiler),
                                            "with the formulas that it names it has more than %d "
                                            "parts; simplify it",
                                            STEPS_MAX));
}

int emit_step(struct compiler *compiler, struct step step)
{
    uint32_t index = steps_add(&compiler->steps, step);

    if (index >= STEPS_MAX)
        emit_size_error(compiler);
    return (int)index;
}

uint32_t emit_result(struct compiler *compiler, struct result result)
{
    if (result.step != NO_STEP)
        return (uint32_t)result.step;
    return (uint32_t)emit_step(compiler, (struct step){EXPR_NUMBER, .number = result.number});
}

uint32_t emit_input(struct compiler *compiler, const struct formula_input *input)
{
    struct program *program = &compiler->program;
    uint32_t *index = table_get(&compiler->input_indices, &input, sizeof(input));

    if (index)
        return *index;
    index = pool_new(&compiler->scratch, uint32_t);
    *index = (uint32_t)program->inputs.count;
    table_put_copy(&compiler->scratch, &compiler->input_indices, &input, sizeof(input), index);
    list_add(compiler_pool(compiler), &program->inputs, input);
    return *index;
}

struct result emit_count(struct compiler *compiler, const struct formula_input *input)
{
    return result_of_step(
        emit_step(compiler, (struct step){EXPR_NAME, {emit_input(compiler, input)}, 0}));
}

struct result emit_program(struct compiler *compiler, const struct program *program)
{
    int *copies = pool_alloc(&compiler->scratch, program->steps.count, sizeof(*copies));

    for (size_t i = 0; i < program->steps.count; i++) {
        struct step step = program->steps.at[i];

        for (unsigned n = 0; n < step_argument_count(&step); n++)
            step.arguments[n] = (uint32_t)copies[step.arguments[n]];
        if (step_names_input(&step))
            step.arguments[0] = emit_input(compiler, program->inputs.at[step.arguments[0]]);
        copies[i] = emit_step(compiler, step);
    }
    return result_of_step(copies[program->result]);
}

bool result_depends_on_interval(const struct compiler *compiler, struct result result)
{
    return result.step != NO_STEP &&
           !steps_ignore_interval(&compiler->steps, (uint32_t)result.step);
}

bool result_mixes_degrees(const struct compiler *compiler, struct result result)
{
    return result.step != NO_STEP && steps_mix_degrees(&compiler->steps, (uint32_t)result.step);
}

struct result emit_per_second(struct compiler *compiler, struct result result)
{
    if (!result_depends_on_interval(compiler, result))
        return result;
    return result_of_step((int)steps_per_second(&compiler->steps, (uint32_t)result.step));
}
