/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a formula becomes on a machine: what is left out of it, and when it is refused. */
#include "unit/fixture.h"

#include "common/text.h"
#include "event/compiler.h"

static void start(const char *machine, const char *lines)
{
    fixture_use(machine);
    fixture_start(pool_printf(&fixture.pool, "[metrics]\n%s", lines));
}

static const struct program *program_of(const char *name)
{
    assert_non_null(fixture_series(name));
    return &fixture_series(name)->output->formula->parts.at[0].program;
}

static void assert_constant(const char *name, double number)
{
    const struct program *program = program_of(name);

    assert_int_equal(program->steps.at[program->result].op, EXPR_NUMBER);
    assert_true(program->steps.at[program->result].number == number);
}

TEST(a_side_that_cannot_matter_may_name_an_absent_event)
{
    start("zen4", "a = has_event(absent) & absent > 0\n"
                  "b = absent > 0 & has_event(absent)\n"
                  "c = #smt_on | absent\n"
                  "d = absent if absent > 1 & 0 else 7\n"
                  "e = has_event(cycles) & cycles > 0\n"
                  "f = cycles > 0 | 0\n");
    assert_string_equal(fixture_problems(), "");
    assert_constant("metric.a", 0);
    assert_constant("metric.b", 0);
    assert_constant("metric.c", 1);
    assert_constant("metric.d", 7);
    assert_int_equal(program_of("metric.e")->inputs.count, 1);
    assert_int_equal(program_of("metric.f")->inputs.count, 1);
}

TEST(long_sums_that_name_each_other_do_not_overflow_the_stack)
{
    char *sum = pool_alloc(&fixture.pool, EXPR_PARTS_MAX, 1), *end = sum;
    const char *lines = "f0 = cycles\n";

    for (int i = 0; i < (EXPR_PARTS_MAX - 1) / 2; i++)
        end = stpcpy(end, "+1");
    for (int i = 1; i < REFERENCE_DEPTH_MAX; i++)
        lines = pool_printf(&fixture.pool, "%sf%d = f%d%s\n", lines, i, i - 1, sum);
    start("zen4", lines);
    assert_int_equal(program_of("metric.f2")->inputs.count, 1);
    assert_contains(fixture_problems(),
                    "error 33: f31: in f29 (line 31), with the formulas that it "
                    "names it is more than 4096 operators deep");
}

/* It has twice as many parts as terms, and one more. */
static const char *sum_of_numbers(const char *event, int first, int terms)
{
    char *sum = pool_alloc(&fixture.pool, (size_t)terms + 2, 8), *end = stpcpy(sum, event);

    for (int i = 0; i < terms; i++)
        end += sprintf(end, "+%d", first + i);
    return sum;
}

TEST(formulas_that_name_each_other_may_reach_the_limit_and_not_pass_it)
{
    const int terms = STEPS_MAX / 4 - 1;

    start("zen4", pool_printf(&fixture.pool, "a = %s\nb = %s\nfull = -(a * b)\nover = -full\n",
                              sum_of_numbers("cycles", 1, terms),
                              sum_of_numbers("instructions", terms + 1, terms)));
    assert_int_equal(program_of("metric.full")->steps.count, STEPS_MAX);
    assert_contains(fixture_problems(), "over: with the formulas that it names it has more than");
}

TEST(a_constant_has_the_instances_that_its_metric_has_otherwise)
{
    start("neoverse", "shared = cycles if #smt_on else 0\n"
                      "own = cycles\n"
                      "own.threshold = 1\n"
                      "plain = 5\n");
    assert_constant("metric.shared", 0);
    assert_string_equal(fixture_instances("metric.shared"), fixture_instances("metric.own"));
    assert_int_equal(fixture_series("metric.own")->threshold->values.count,
                     fixture_series("metric.own")->values.count);
    assert_string_equal(fixture_instances("metric.plain"), "machine");
}

TEST(what_is_no_count_is_refused_for_what_it_is)
{
    start("zen4", "a = cycles\nb = source_count(a)\nc = cpu@instructions@R\nd = cycles:R\n");
    assert_contains(fixture_problems(), "error 3: b: source_count() takes an event, and a is a");
    assert_contains(fixture_problems(), "error 4: c: cpu/instructions/R is a retirement latency");
    assert_contains(fixture_problems(), "error 5: d: cycles:R is a retirement latency");
}

TEST(two_spellings_of_an_event_are_served_as_one)
{
    start("power10", "each = hv_24x7@PM_PAU_CYC,chip=?@\nfirst = hv_24x7@PM_PAU_CYC,chip=0@\n");
    assert_string_equal(fixture_problems(), "");
    assert_int_equal(
        fixture_series("formula.event.hv_24x7.pm_pau_cyc_chip_0")->values.at->term_count, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_side_that_cannot_matter_may_name_an_absent_event),
        FIXTURE_TEST(long_sums_that_name_each_other_do_not_overflow_the_stack),
        FIXTURE_TEST(formulas_that_name_each_other_may_reach_the_limit_and_not_pass_it),
        FIXTURE_TEST(a_constant_has_the_instances_that_its_metric_has_otherwise),
        FIXTURE_TEST(what_is_no_count_is_refused_for_what_it_is),
        FIXTURE_TEST(two_spellings_of_an_event_are_served_as_one),
    };

    return cmocka_run_group_tests_name("compiler", tests, NULL, NULL);
}
