/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * perf's expression language. From the loosest binding to the tightest:
 *
 *     A if C else B      |      ^      &      < >      + -      * / %      -A
 *
 * An operand is a number, a #literal, a name, a function or a formula in parentheses.
 */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "common/pool.h"

enum {
    EXPR_PARTS_MAX = 4096,
    EXPR_NESTING_MAX = 100,
    EXPR_ARGUMENTS_MAX = 3
};

enum expr_op {
    EXPR_NUMBER,
    EXPR_LITERAL,
    EXPR_DURATION,
    EXPR_CPU_TIME,
    /* These have a name. */
    EXPR_NAME, /* of an event or another formula */
    EXPR_AGGR_NR,
    EXPR_SOURCE_COUNT,
    EXPR_HAS_EVENT,
    EXPR_CPUID_MATCHES,
    /* These have arguments. */
    EXPR_NEGATE,
    EXPR_ADD,
    EXPR_SUBTRACT,
    EXPR_MULTIPLY,
    EXPR_DIVIDE,
    EXPR_REMAINDER,
    EXPR_LESS,
    EXPR_GREATER,
    EXPR_AND,
    EXPR_OR,
    EXPR_XOR,
    EXPR_MIN,
    EXPR_MAX,
    EXPR_D_RATIO,
    EXPR_IF /* the condition, then the two branches */
};

static inline bool expr_op_has_arguments(enum expr_op op)
{
    return op >= EXPR_NEGATE;
}

enum literal {
    /* These count the CPUs behind a value, and the cores, dies and packages that they are in. */
    LITERAL_CPUS_ONLINE,
    LITERAL_CORES,
    LITERAL_DIES,
    LITERAL_PACKAGES,
    LITERAL_COUNTS,

    LITERAL_CPUS = LITERAL_COUNTS,
    LITERAL_SMT_ON,
    LITERAL_CORE_WIDE,
    LITERAL_HAS_PMEM,
    LITERAL_SLOTS,
    LITERAL_TSC_FREQUENCY,
    LITERAL_TARGET_CPU,
    LITERALS
};

static inline bool literal_is_a_count(enum literal literal)
{
    return literal < LITERAL_COUNTS;
}

struct expr {
    enum expr_op op;
    enum literal literal;
    double number;
    const char *name;       /* in the syntax of events, so with '/' for '@' and no backslashes */
    const char *hyphenated; /* "page-faults", if the name is a part of such a word; or NULL */
    const struct expr *arguments[EXPR_ARGUMENTS_MAX];
};

/* Returns NULL and sets *error, as "cause; cure", if the text is not a formula. */
const struct expr *expr_parse(struct pool *pool, const char *text, const char **error);
/* Whether an operand must come next at `at`, so that a '#' there begins a literal. */
bool expr_awaits_operand(const char *text, const char *at);

static inline double expr_either(bool known, double value)
{
    return known ? value : NAN;
}

/*
 * NAN stands for no value, which a division by zero gives. It spreads to the result, unless that is
 * the same whatever the unknown argument is. perf's min() and max() can hide it; these do not.
 */
static inline double expr_apply(enum expr_op op, double a, double b, double c)
{
    bool known = !isunordered(a, b);

    switch (op) {
    case EXPR_NEGATE:
        return 0 - a;
    case EXPR_ADD:
        return a + b;
    case EXPR_SUBTRACT:
        return a - b;
    case EXPR_MULTIPLY:
        return a * b;
    case EXPR_DIVIDE:
        return expr_either(b != 0, a / b);
    case EXPR_REMAINDER:
        return fmod(trunc(a), trunc(b));
    case EXPR_LESS:
        return expr_either(known, a < b);
    case EXPR_GREATER:
        return expr_either(known, a > b);
    case EXPR_AND:
        return a == 0 || b == 0 ? 0 : expr_either(known, 1);
    case EXPR_OR:
        return fabs(a) > 0 || fabs(b) > 0 ? 1 : expr_either(known, 0);
    case EXPR_XOR:
        return expr_either(known, (a == 0) != (b == 0));
    case EXPR_MIN:
        return expr_either(known, a < b ? a : b);
    case EXPR_MAX:
        return expr_either(known, a > b ? a : b);
    case EXPR_D_RATIO:
        return b == 0 ? 0 : a / b;
    default:
        return expr_either(!isnan(a), a != 0 ? b : c);
    }
}
