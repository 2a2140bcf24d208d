/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A step has degree N if doubling the interval multiplies its value by 2^N. A count has degree 1,
 * and so has duration_time. A rate or a share has degree 0.
 */
#include "event/steps.h"

#include <stdlib.h>

enum {
    DEGREE_MAX = 64,
    DEGREE_ANY,  /* of 0 and NaN, which no factor changes */
    DEGREE_MIXED /* no power of 2 describes it */
};

static int degree_of_sum(int a, int b)
{
    if (a == DEGREE_ANY)
        return b;
    return b == DEGREE_ANY || a == b ? a : DEGREE_MIXED;
}

/* `sign` is -1 for a quotient. */
static int degree_of_product(int a, int b, int sign)
{
    if (a == DEGREE_MIXED || b == DEGREE_MIXED)
        return DEGREE_MIXED;
    if (a == DEGREE_ANY || b == DEGREE_ANY)
        return DEGREE_ANY;
    return abs(a + sign * b) > DEGREE_MAX ? DEGREE_MIXED : a + sign * b;
}

static int degree_of(const struct steps *steps, const struct step *step)
{
    int of[EXPR_ARGUMENTS_MAX] = {0};

    for (unsigned n = 0; n < step_argument_count(step); n++) {
        of[n] = steps->degrees.at[step->arguments[n]];
        if (of[n] == DEGREE_MIXED)
            return DEGREE_MIXED;
    }
    switch (step->op) {
    case EXPR_NUMBER:
        return step->number == 0 || isnan(step->number) ? DEGREE_ANY : 0;
    case EXPR_NAME:
    case EXPR_DURATION:
    case EXPR_CPU_TIME:
        return 1;
    case EXPR_NEGATE:
        return of[0];
    case EXPR_ADD:
    case EXPR_SUBTRACT:
    case EXPR_MIN:
    case EXPR_MAX:
        return degree_of_sum(of[0], of[1]);
    case EXPR_MULTIPLY:
        return degree_of_product(of[0], of[1], 1);
    case EXPR_DIVIDE:
    case EXPR_D_RATIO:
        return degree_of_product(of[0], of[1], -1);
    case EXPR_LESS:
    case EXPR_GREATER:
        return degree_of_sum(of[0], of[1]) == DEGREE_MIXED ? DEGREE_MIXED : 0;
    case EXPR_REMAINDER:
        return degree_of_sum(degree_of_sum(of[0], of[1]), 0);
    case EXPR_IF:
        return degree_of_sum(of[1], of[2]);
    default:
        return 0;
    }
}

uint32_t steps_add(struct steps *steps, struct step step)
{
    uint32_t *index = table_get(&steps->indices, &step, sizeof(step));

    if (index)
        return *index;
    index = pool_new(&steps->pool, uint32_t);
    *index = (uint32_t)steps->list.count;
    table_put_copy(&steps->pool, &steps->indices, &step, sizeof(step), index);
    list_add(&steps->pool, &steps->degrees, degree_of(steps, &step));
    list_add(&steps->pool, &steps->list, step);
    return *index;
}

bool steps_ignore_interval(const struct steps *steps, uint32_t step)
{
    return steps->degrees.at[step] == 0 || steps->degrees.at[step] == DEGREE_ANY;
}

int steps_degree(const struct steps *steps, uint32_t step)
{
    return steps->degrees.at[step] > DEGREE_MAX ? 0 : steps->degrees.at[step];
}

bool steps_mix_degrees(const struct steps *steps, uint32_t step)
{
    return steps->degrees.at[step] == DEGREE_MIXED;
}

static uint32_t leaf_per_second(struct steps *steps, uint32_t leaf)
{
    const struct step duration = {.op = EXPR_DURATION};

    if (steps->list.at[leaf].op == EXPR_DURATION)
        return steps_add(steps, (struct step){EXPR_NUMBER, .number = 1});
    return steps_add(steps, (struct step){EXPR_DIVIDE, {leaf, steps_add(steps, duration)}, 0});
}

/* The parts that ignore the interval stay as they are, so most formulas get no extra step. */
uint32_t steps_per_second(struct steps *steps, uint32_t step)
{
    struct pool scratch = {0};
    bool *is_used = pool_alloc(&scratch, step + 1, sizeof(*is_used));
    uint32_t *replacements = pool_alloc(&scratch, step + 1, sizeof(*replacements));
    uint32_t result;

    is_used[step] = true;
    for (uint32_t i = step + 1; i-- > 0;) {
        if (!is_used[i] || steps_ignore_interval(steps, i))
            continue;
        for (unsigned n = 0; n < step_argument_count(&steps->list.at[i]); n++)
            is_used[steps->list.at[i].arguments[n]] = true;
    }
    for (uint32_t i = 0; i <= step; i++) {
        struct step copy = steps->list.at[i];

        for (unsigned n = 0; n < step_argument_count(&copy); n++)
            copy.arguments[n] = replacements[copy.arguments[n]];
        if (!is_used[i] || steps_ignore_interval(steps, i))
            replacements[i] = i;
        else if (step_argument_count(&copy))
            replacements[i] = steps_add(steps, copy);
        else
            replacements[i] = leaf_per_second(steps, i);
    }
    result = replacements[step];
    pool_free(&scratch);
    return result;
}
