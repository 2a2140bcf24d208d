/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parser of formulas, and what their operators mean. */
#include "unit/fixture.h"

#include "common/text.h"
#include "config/expr.h"

#define text(...) pool_printf(&fixture.pool, __VA_ARGS__)

enum binding {
    BINDS_CONDITION,
    BINDS_OR,
    BINDS_XOR,
    BINDS_AND,
    BINDS_COMPARISON,
    BINDS_SUM,
    BINDS_PRODUCT,
    BINDS_NEGATION,
    BINDS_OPERAND
};

/* The grammar of perf's expr.y, in which every sign of two arguments groups from the left. */
static const struct form {
    const char *word;
    enum binding binding;
    unsigned arguments;
} forms[] = {
    [EXPR_NUMBER] = {"", BINDS_OPERAND, 0},
    [EXPR_LITERAL] = {"", BINDS_OPERAND, 0},
    [EXPR_DURATION] = {"duration_time", BINDS_OPERAND, 0},
    [EXPR_CPU_TIME] = {"#cpu_time", BINDS_OPERAND, 0},
    [EXPR_NAME] = {"", BINDS_OPERAND, 0},
    [EXPR_AGGR_NR] = {"aggr_nr", BINDS_OPERAND, 0},
    [EXPR_SOURCE_COUNT] = {"source_count", BINDS_OPERAND, 0},
    [EXPR_HAS_EVENT] = {"has_event", BINDS_OPERAND, 0},
    [EXPR_CPUID_MATCHES] = {"strcmp_cpuid_str", BINDS_OPERAND, 0},
    [EXPR_NEGATE] = {"-", BINDS_NEGATION, 1},
    [EXPR_ADD] = {"+", BINDS_SUM, 2},
    [EXPR_SUBTRACT] = {"-", BINDS_SUM, 2},
    [EXPR_MULTIPLY] = {"*", BINDS_PRODUCT, 2},
    [EXPR_DIVIDE] = {"/", BINDS_PRODUCT, 2},
    [EXPR_REMAINDER] = {"%", BINDS_PRODUCT, 2},
    [EXPR_LESS] = {"<", BINDS_COMPARISON, 2},
    [EXPR_GREATER] = {">", BINDS_COMPARISON, 2},
    [EXPR_AND] = {"&", BINDS_AND, 2},
    [EXPR_OR] = {"|", BINDS_OR, 2},
    [EXPR_XOR] = {"^", BINDS_XOR, 2},
    [EXPR_MIN] = {"min", BINDS_OPERAND, 2},
    [EXPR_MAX] = {"max", BINDS_OPERAND, 2},
    [EXPR_D_RATIO] = {"d_ratio", BINDS_OPERAND, 2},
    [EXPR_IF] = {"if", BINDS_CONDITION, 3},
};

static const char *const literals[LITERALS] = {
    [LITERAL_CPUS_ONLINE] = "#num_cpus_online",
    [LITERAL_CORES] = "#num_cores",
    [LITERAL_DIES] = "#num_dies",
    [LITERAL_PACKAGES] = "#num_packages",
    [LITERAL_CPUS] = "#num_cpus",
    [LITERAL_SMT_ON] = "#SMT_on",
    [LITERAL_CORE_WIDE] = "#core_wide",
    [LITERAL_HAS_PMEM] = "#has_pmem",
    [LITERAL_SLOTS] = "#slots",
    [LITERAL_TSC_FREQUENCY] = "#SYSTEM_TSC_FREQ",
    [LITERAL_TARGET_CPU] = "#target_cpu",
};

/* With the operator first: a + b is (+ a b). */
static const char *shape_of(const struct expr *expr)
{
    const char *shape = forms[expr->op].word;

    if (expr->op == EXPR_NUMBER)
        return text("%.15g", expr->number);
    if (expr->op == EXPR_LITERAL)
        return literals[expr->literal];
    if (expr->op == EXPR_NAME || expr->op == EXPR_DURATION || expr->op == EXPR_CPU_TIME)
        return expr->name ?: shape;
    for (unsigned n = 0; n < forms[expr->op].arguments; n++)
        shape = text("%s %s", shape, shape_of(expr->arguments[n]));
    return expr->name ? text("(%s %s)", shape, expr->name) : text("(%s)", shape);
}

/* Its shape, or its error. */
static const char *parsed(const char *formula)
{
    const char *error;
    const struct expr *expr = expr_parse(&fixture.pool, formula, &error);
    const char *cure = error ? strstr(error, "; ") : NULL;

    assert_true(!expr != !error);
    if (error && (!cure || cure == error || !cure[2]))
        fail_msg("'%s' gives no cause and cure: %s", formula, error);
    return expr ? shape_of(expr) : error ?: "";
}

TEST(operands_are_read_as_perf_reads_them)
{
    static const char *const cases[][2] = {
        {"12", "12"},
        {"1. + .5", "(+ 1 0.5)"},
        {"1e3-2.5e-1", "(- 1000 0.25)"},
        {"NaN", "nan"},
        {"64b_reads", "64b_reads"},
        {"1e3x", "1e3x"},
        {"INST_RETIRED.ANY_P:k", "INST_RETIRED.ANY_P:k"},
        {"topdown\\-fe\\-bound", "topdown-fe-bound"},
        {"page-faults", "(- page faults)"},
        {"cpu@UOPS.MS\\,cmask\\=1\\,edge@u/2", "(/ cpu/UOPS.MS,cmask=1,edge/u 2)"},
        {"min(cpu@event=1,inv@,msr@tsc@-1)", "(min cpu/event=1,inv/ (- msr/tsc/ 1))"},
        {"hv_24x7@PM_PB_CYC\\,chip\\=?@", "hv_24x7/PM_PB_CYC,chip=?/"},
        {"#smt_on*#Num_Cpus-#num_cpus_online", "(- (* #SMT_on #num_cpus) #num_cpus_online)"},
        {"iffy + elsewhere + minimum + max.x", "(+ (+ (+ iffy elsewhere) minimum) max.x)"},
        {"has_event(cycles\\-t)", "(has_event cycles-t)"},
        {"strcmp_cpuid_str(0x410fd493)", "(strcmp_cpuid_str 0x410fd493)"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(parsed(cases[i][0]), cases[i][1]);
}

TEST(each_pair_of_signs_groups_as_in_perf)
{
    for (int first = EXPR_ADD; first <= EXPR_XOR; first++) {
        const char *a = forms[first].word;

        for (int second = EXPR_ADD; second <= EXPR_XOR; second++) {
            const char *b = forms[second].word;

            assert_string_equal(parsed(text("x %s y %s z", a, b)),
                                forms[first].binding >= forms[second].binding
                                    ? text("(%s (%s x y) z)", b, a)
                                    : text("(%s x (%s y z))", a, b));
        }
        assert_string_equal(parsed(text("-x %s -y", a)), text("(%s (- x) (- y))", a));
        assert_string_equal(parsed(text("p %s q if r %s s else t %s u", a, a, a)),
                            text("(if (%s r s) (%s p q) (%s t u))", a, a, a));
    }
    assert_string_equal(parsed("a if b else c if d else e"), "(if b a (if d c e))");
}

static const struct expr *random_tree(unsigned depth, bool may_negate)
{
    struct expr *expr = pool_new(&fixture.pool, struct expr);

    do {
        expr->op = (enum expr_op)random_below(depth ? COUNT_OF(forms) : EXPR_NEGATE);
    } while (expr->op == EXPR_NEGATE && !may_negate);
    if (expr->op == EXPR_NUMBER)
        expr->number = (double)random_below(4000) / 8 * pow(10, (double)random_below(30) - 15);
    else if (expr->op == EXPR_LITERAL)
        expr->literal = (enum literal)random_below(LITERALS);
    else if (expr->op >= EXPR_NAME && expr->op < EXPR_NEGATE)
        expr->name = PICK("a", "e3", "4k_alias", "if_idle", "L1D.MISS:k", "page-faults", "min_",
                          "cpu/event=0x3c,inv/u", "hv_24x7/CYC,chip=?/");
    /* The parser cancels two minus signs in a row. */
    for (unsigned n = 0; n < forms[expr->op].arguments; n++)
        expr->arguments[n] = random_tree(depth - 1, expr->op != EXPR_NEGATE);
    return expr;
}

static const char *escaped(const char *name)
{
    char *word = pool_alloc(&fixture.pool, strlen(name) + 1, 2), *end = word;

    for (; *name; name++) {
        if (strchr("-,=", *name))
            *end++ = '\\';
        *end++ = (char)(*name == '/' ? '@' : *name);
    }
    return word;
}

static const char *gap(bool padded)
{
    return padded ? PICK("", " ", "\t", "   ") : "";
}

static const char *written(const struct expr *expr, enum binding least, bool padded);

static const char *written_bare(const struct expr *expr, bool padded)
{
    const struct form *form = &forms[expr->op];
    const struct expr *const *arguments = expr->arguments;

    if (expr->op == EXPR_NAME)
        return escaped(expr->name);
    if (expr->name)
        return text("%s%s(%s%s)", form->word, gap(padded), escaped(expr->name), gap(padded));
    if (!form->arguments)
        return shape_of(expr);
    if (expr->op == EXPR_NEGATE)
        return text("-%s", written(arguments[0], BINDS_NEGATION, padded));
    if (expr->op == EXPR_IF)
        return text("%s if %s else %s", written(arguments[1], BINDS_OR, padded),
                    written(arguments[0], BINDS_OR, padded),
                    written(arguments[2], BINDS_CONDITION, padded));
    if (form->binding == BINDS_OPERAND)
        return text("%s(%s,%s)", form->word, written(arguments[0], BINDS_CONDITION, padded),
                    written(arguments[1], BINDS_CONDITION, padded));
    return text("%s%s%s", written(arguments[0], form->binding, padded), form->word,
                written(arguments[1], form->binding + 1, padded));
}

/* Unless `padded`, it has only the parentheses and blanks that it must have. */
static const char *written(const struct expr *expr, enum binding least, bool padded)
{
    const char *formula = written_bare(expr, padded);

    if (forms[expr->op].binding < least)
        formula = text("(%s)", formula);
    while (padded && !random_below(3))
        formula = text("(%s%s)", gap(padded), formula);
    return text("%s%s%s", gap(padded), formula, gap(padded));
}

TEST(a_random_tree_parses_back_however_it_is_written)
{
    for (int i = 0; i < 2000; i++) {
        const struct expr *tree = random_tree((unsigned)random_below(6), true);

        assert_string_equal(parsed(written(tree, BINDS_CONDITION, false)), shape_of(tree));
        assert_string_equal(parsed(written(tree, BINDS_CONDITION, true)), shape_of(tree));
    }
}

/* Otherwise a '#' would begin a comment. */
TEST(an_operand_is_awaited_before_each_literal_and_never_after_a_formula)
{
    for (int i = 0; i < 1000; i++) {
        const char *formula = written(random_tree(3, true), BINDS_CONDITION, i % 2);

        for (const char *at = formula; (at = strchr(at, '#')); at++)
            assert_true(expr_awaits_operand(formula, at));
        assert_false(expr_awaits_operand(formula, strchr(formula, '\0')));
    }
}

TEST(an_error_names_its_cause_and_its_cure)
{
    static const char *const cases[][3] = {
        {"", "ends where it needs a number, a name or '('", "complete it"},
        {"a +", "ends where it needs a number", "on one line"},
        {"(a", "ends where it needs ')'", "complete it"},
        {"a)", "needs an operator at ')'", "mend it"},
        {"a b", "needs an operator at 'b'", "mend it"},
        {"a if b", "needs 'else'", "complete it"},
        {"a if b if c else d else e", "needs 'else' at 'if c", "mend it"},
        {"else", "needs a number, a name or '(' at 'else'", "mend it"},
        {"a == b", "at '== b'", "compare with < or >"},
        {"a >= b", "at '= b'", "compare with < or >"},
        {"cpu/event=1/", "at '=1/'", "as cpu@event\\=0x3c@"},
        {"a && b", "at '& b'", "a single & or |"},
        {"a + \\", "at '\\'", "stands on one line"},
        {"min(a)", "needs ',' at ')'", "mend it"},
        {"max(a, b, c)", "needs ')' at ', c)'", "mend it"},
        {"has_event(1)", "needs a name at '1)'", "mend it"},
        {"d_ration(a, b)", "unknown function 'd_ration'", "'d_ratio'"},
        {"cycles (a)", "unknown function 'cycles'", "put an operator before '('"},
        {"#num_core", "unknown literal '#num_core'", "'#num_cores'"},
        {"1e999", "1e999 is too large", "smaller"},
        {"a \xe2\x88\x92 b", "not plain ASCII", "retype"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *error = parsed(cases[i][0]);

        assert_contains(error, cases[i][1]);
        assert_contains(strstr(error, "; "), cases[i][2]);
    }
}

static const char *repeated(const char *part, size_t times)
{
    char *all = pool_alloc(&fixture.pool, times * strlen(part) + 1, 1), *end = all;

    while (times--)
        end = stpcpy(end, part);
    return all;
}

/* NULL if there is none. */
static const char *error_of(const char *before, const char *after, size_t times)
{
    const char *error;

    expr_parse(&fixture.pool, text("%sx%s", repeated(before, times), repeated(after, times)),
               &error);
    return error;
}

TEST(a_formula_may_reach_each_limit_and_not_pass_it)
{
    static const char *const nests[][2] = {{"(", ")"}, {"min(1,", ")"}, {"1 if 2 else ", ""}};

    for (size_t i = 0; i < COUNT_OF(nests); i++) {
        assert_null(error_of(nests[i][0], nests[i][1], EXPR_NESTING_MAX));
        assert_contains(error_of(nests[i][0], nests[i][1], EXPR_NESTING_MAX + 1), "deep; simplify");
        assert_contains(error_of(nests[i][0], nests[i][1], 100000), "deep; simplify");
    }
    assert_null(error_of("", "+1", (EXPR_PARTS_MAX - 1) / 2));
    assert_contains(error_of("", "+1", EXPR_PARTS_MAX / 2), "parts; split it");
    assert_string_equal(parsed(text("%sx", repeated("-", 100001))), "(- x)");
}

/* parsed() checks that there is a tree, or else an error with a cure. */
TEST(random_and_damaged_text_gives_a_tree_or_an_error)
{
    unsigned refused = 0, tries = 6000;

    for (unsigned i = 0; i < tries; i++) {
        char *formula = pool_copy(&fixture.pool, written(random_tree(3, true), 0, false));
        size_t length = strlen(formula);

        for (size_t changes = i % 3 ? 1 : length; changes; changes--)
            formula[random_below(length)] =
                (char)(i % 2 ? random_below(256) : (uint64_t) "\\@#(),.-e1 ?"[random_below(12)]);
        refused += strstr(parsed(formula), "; ") != NULL;
    }
    assert_in_range(refused, tries / 10, tries - tries / 10);
}

TEST(operators_give_what_perfs_give_and_no_value_spreads)
{
    static const struct {
        enum expr_op op;
        double a, b, result;
    } cases[] = {
        {EXPR_DIVIDE, 1, 0, NAN},    {EXPR_DIVIDE, 0, 0, NAN},      {EXPR_D_RATIO, 1, 0, 0},
        {EXPR_D_RATIO, 1, 4, 0.25},  {EXPR_D_RATIO, 1, NAN, NAN},   {EXPR_REMAINDER, 7.9, 2.9, 1},
        {EXPR_REMAINDER, -7, 4, -3}, {EXPR_REMAINDER, 1, 0.5, NAN}, {EXPR_AND, 2, 4, 1},
        {EXPR_AND, NAN, 0, 0},       {EXPR_AND, 1, NAN, NAN},       {EXPR_OR, 0, 0, 0},
        {EXPR_OR, NAN, -2, 1},       {EXPR_OR, 0, NAN, NAN},        {EXPR_XOR, 2, 4, 0},
        {EXPR_XOR, 0, 4, 1},         {EXPR_XOR, NAN, 1, NAN},       {EXPR_LESS, 1, 1, 0},
        {EXPR_LESS, NAN, 1, NAN},    {EXPR_GREATER, 1, NAN, NAN},   {EXPR_MIN, NAN, 1, NAN},
        {EXPR_MAX, NAN, 1, NAN},     {EXPR_IF, -1, 5, 5},           {EXPR_IF, 0, NAN, 9},
        {EXPR_IF, NAN, 5, NAN},      {EXPR_NEGATE, 0, 0, 0},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        double result = expr_apply(cases[i].op, cases[i].a, cases[i].b, 9);

        assert_string_equal(text("%zu: %g", i, isnan(result) ? NAN : result),
                            text("%zu: %g", i, cases[i].result));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(operands_are_read_as_perf_reads_them),
        FIXTURE_TEST(each_pair_of_signs_groups_as_in_perf),
        FIXTURE_TEST(a_random_tree_parses_back_however_it_is_written),
        FIXTURE_TEST(an_operand_is_awaited_before_each_literal_and_never_after_a_formula),
        FIXTURE_TEST(an_error_names_its_cause_and_its_cure),
        FIXTURE_TEST(a_formula_may_reach_each_limit_and_not_pass_it),
        FIXTURE_TEST(random_and_damaged_text_gives_a_tree_or_an_error),
        FIXTURE_TEST(operators_give_what_perfs_give_and_no_value_spreads),
    };

    return cmocka_run_group_tests_name("expr", tests, NULL, NULL);
}
