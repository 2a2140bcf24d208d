/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A formula as this machine counts it: a list of steps over the counts of some events. */
#pragma once

#include "event/event.h"

enum {
    STEPS_MAX = 8192
};

/* What a name in a formula stands for: the sum of some operands. */
struct formula_input {
    const char *name;
    operand_list operands;
    bool is_output; /* a bundle's, whose events are counted whatever becomes of the formula */
};

/* It has no padding, so that equal steps can be found by their bytes. */
struct step {
    uint32_t op; /* enum expr_op */
    /* Earlier steps; or an index of the inputs, if it names one; or an enum literal. */
    uint32_t arguments[EXPR_ARGUMENTS_MAX];
    double number;
};

struct program {
    LIST(struct step) steps;
    LIST(const struct formula_input *) inputs;
    uint32_t result; /* the step that gives it */
    /* If it has an EXPR_CPU_TIME step: an input that has one counter on each CPU. */
    uint32_t clock_input;
    bool is_per_second; /* it is a table's, and would otherwise depend on the interval's length */
    int degree;         /* by this power of the length, if any power says how */
    LIST(const struct definition *) corrected; /* the tables' formulas in it that are corrected */
};

/* On a hybrid CPU each core type can have its own formula under one name. */
struct formula_part {
    const struct pmu *core; /* NULL if it is for the whole machine */
    const struct definition *definition;
    struct program program;
    const struct instance_template *instances; /* NULL if they are CPUs or targets */
};

struct formula {
    LIST(struct formula_part) parts;
    const char *indom_key;           /* of those templates' instances, or NULL */
    const char *total_name;          /* NULL for a formula by cgroup */
    const char *perf_name;           /* as `perf stat -M` takes it; NULL unless it is a table's */
    const struct formula *threshold; /* or NULL */
    bool needs_whole_machine;        /* its one instance is the machine */
    bool total_has_no_value;         /* as some core type cannot count it */
};

static inline unsigned step_argument_count(const struct step *step)
{
    if (!expr_op_has_arguments(step->op))
        return 0;
    if (step->op == EXPR_NEGATE)
        return 1;
    return step->op == EXPR_IF ? 3 : 2;
}

static inline bool step_names_input(const struct step *step)
{
    return step->op == EXPR_NAME || step->op == EXPR_AGGR_NR;
}

static inline bool program_has_step(const struct program *program, enum expr_op op)
{
    list_each (step, &program->steps)
        if (step->op == op)
            return true;
    return false;
}

static inline const struct definition *formula_definition(const struct formula *formula)
{
    return formula->parts.at[0].definition;
}
