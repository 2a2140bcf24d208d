/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns a formula into a program. It inlines the formulas that it names, and works out what is
 * constant, since the branch that a condition rules out may name events that the machine lacks.
 */
#pragma once

#include "event/formula.h"
#include "event/resolver.h"
#include "event/steps.h"

enum {
    REFERENCE_DEPTH_MAX = 32
};

struct compiler;

/* What names mean; see metric_names.h. */
struct compiler_names {
    /* NULL if the name is not a formula's. It may also set the compiler's error. */
    const struct definition *(*formula)(struct compiler *compiler, const char *name);
    /* For any other name. Returns NULL, or "cause; cure". */
    const char *(*input)(struct compiler *compiler, const struct expr *name,
                         const struct formula_input **input);
    /* A program that is already counted for this formula, or NULL. The function may be NULL too. */
    const struct program *(*existing)(struct compiler *compiler, const struct definition *formula);
    void *state;
};

/* A formula that is being inlined. */
struct reference {
    const struct definition *definition;
    bool is_threshold;
    bool names_table_count; /* it is a user's, and names a table's that depends on the interval */
    bool takes_tables_per_second;
    struct table inputs;  /* by name */
    struct table results; /* of the formulas of one event that it names */
};

struct compiler {
    struct resolver *resolver;
    struct compiler_names names;
    struct pmu *core; /* the core type that is meant on a hybrid CPU, or NULL */
    enum target_kind target;
    bool assumes_smt; /* whatever #smt_on is now */

    const char *error; /* the first, as "cause; cure" */
    struct program program;
    event_list events;                   /* its own, which are not yet in the set */
    LIST(struct weak_group) weak_groups; /* one for each formula in it, the outermost last */
    bool is_zero;                        /* on this machine, whatever is counted */
    bool asks_for_smt;                   /* it uses #smt_on */
    bool needs_whole_machine;            /* a count of boxes in it is not that of one socket */

    struct pool scratch;
    struct steps steps;
    struct table input_indices, results;
    struct reference references[REFERENCE_DEPTH_MAX];
    unsigned depth, operator_depth, parts;
};

/* These return the error. The caller sets the first five fields, and zeroes the rest. */
const char *compiler_compile(struct compiler *compiler, const struct definition *definition);
const char *compiler_compile_threshold(struct compiler *compiler,
                                       const struct definition *definition);

/* The formula in which the name being looked up stands. */
static inline const struct reference *compiler_reference(const struct compiler *compiler)
{
    return &compiler->references[compiler->depth - 1];
}
