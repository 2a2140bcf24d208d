/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A formula's terms count together where they fit, and the agent says where they do not. */
#include "unit/fixture.h"

#include "common/text.h"

#define ZEN4_BUNDLES "[bundles]\nipc\nbranch\ntopdown\n"

static const struct group *group_of(const char *name, size_t term)
{
    return fixture_series(name)->values.at[0].terms[term].counter->group;
}

static bool count_together(const char *names)
{
    text_list outputs = text_split(&fixture.pool, names, " ");

    list_each (name, &outputs)
        for (size_t term = 0; term < fixture_series(*name)->values.at[0].term_count; term++)
            if (group_of(*name, term) != group_of(outputs.at[0], 0))
                return false;
    return true;
}

static const char *reason_of(const char *name)
{
    char *reason = pool_alloc(&fixture.pool, PROBLEM_TEXT_MAX, 1);

    health_explain(fixture.collector, fixture_series(name), reason, PROBLEM_TEXT_MAX);
    return reason;
}

static void start_zen4(bool watchdog)
{
    fixture_use("zen4");
    simulated.counters = 6;
    simulated.watchdog = watchdog;
    fixture_start(ZEN4_BUNDLES);
    fixture_wait(1000);
    fixture_fetch();
}

TEST(every_formula_of_zen_4s_core_bundles_has_one_group)
{
    start_zen4(false);
    assert_true(count_together("bundle.ipc.instructions bundle.ipc.cycles"));
    assert_true(
        count_together("bundle.branch.instructions bundle.branch.branches bundle.branch.misses"));
    assert_true(count_together("bundle.topdown.slots bundle.topdown.bad_speculation "
                               "bundle.topdown.retiring bundle.topdown.frontend_bound "
                               "bundle.topdown.backend_bound bundle.topdown.smt_contention"));
    assert_true(count_together("bundle.topdown.level2_slots bundle.topdown.fetch_latency "
                               "bundle.topdown.fetch_bandwidth"));
    assert_null(strstr(fixture_problems(), "warning"));
}

TEST(only_what_cannot_fit_is_split_and_status_says_so)
{
    start_zen4(true);
    assert_true(count_together("bundle.topdown.slots bundle.topdown.bad_speculation "
                               "bundle.topdown.frontend_bound bundle.topdown.backend_bound"));
    assert_false(count_together("bundle.topdown.slots bundle.topdown.smt_contention"));
    assert_contains(fixture_problems(), "warning 4: the terms of the ratio of topdown's "
                                        "smt_contention, slots are counted at different moments");
    assert_contains(reason_of("bundle.topdown.smt_contention"), "NMI watchdog");
    assert_null(strstr(reason_of("bundle.topdown.bad_speculation"), "do not fit"));
}

TEST(what_fits_at_once_is_opened_once)
{
    fixture_use("sparse");
    fixture_start("[dynamic]\n{r1,r2}:W\n{r3,r4}:W\n{r2,r3}:W\n");
    assert_string_equal(fixture_groups(0), "r1_W r2_W r3_W r4_W");
}

TEST(an_event_is_copied_where_two_groups_cannot_share_it)
{
    fixture_use("sparse");
    fixture_start("[dynamic]\n{r1,r2,r3,r4}\n{cpu/r1,name=a/,cpu/r5,name=b/,cs}:W\n");
    assert_string_equal(fixture_groups(0), "r1 r2 r3 r4 | b r1 | cs_W");
    assert_true(count_together("a b"));
    assert_near(fixture_rate("a", "cpu1"), fixture_true_rate("a", 1), 1e-6);
}

static void assert_true_total(const char *name, int cpu, uint64_t began)
{
    assert_near(fixture_value(name, pool_printf(&fixture.pool, "cpu%d", cpu)),
                (double)(clock_now() - began) / MILLISECOND * fixture_true_rate(name, cpu), 0.01);
}

TEST(a_weak_group_gives_way_to_a_pinned_user_on_that_cpu_alone)
{
    uint64_t began = clock_now();

    fixture_use("sparse");
    fixture_start("[dynamic]\n{r6,r7}:W 0\n{r1,r2,r3,r4}:W\n{cpu/r1,name=a/,r5}:W\n");
    fixture_wait(5000);
    fixture_fetch();
    simulated_pin(1, 1);
    fixture_wait(60000);
    for (int fetch = 0; fetch < 10; fetch++)
        fixture_rate("a", "cpu1");
    assert_true(count_together("r1_W r2_W r3_W r4_W"));
    assert_contains(fixture_problems(), "warning 3: the terms of the {...}:W group are counted at");
    assert_null(strstr(fixture_problems(), "warning 4"));
    assert_true_total("a", 1, began);
    assert_true_total("r4_W", 1, began);
}

TEST(a_value_that_moves_to_another_copy_while_one_starves_neither_jumps_nor_loses)
{
    static const char *const configs[] = {"[dynamic]\n{r1,r2,r3,r4}:W\n{cpu/r1,name=a/,r5}:W\n",
                                          "[dynamic]\n{r1,r2,r3,r4}:W\ncpu/r1,name=a/\nr5\n"};

    fixture_use("sparse");
    for (int first = 0; first < 2; first++) {
        uint64_t began = clock_now();

        simulated_pin(1, 0);
        fixture_start(configs[first]);
        fixture_wait(5000);
        fixture_fetch();
        simulated_pin(1, 1);
        fixture_wait(60000);
        fixture_reload(configs[!first]);
        for (int fetch = 0; fetch < 10; fetch++)
            fixture_rate("a", "cpu1");
        assert_true_total("a", 1, began);
    }
}

/* Each output is one event, and each group line names two of them. */
TEST(a_ratio_is_either_in_one_group_or_reported)
{
    fixture_use("sparse");
    for (int round = 0; round < 100; round++) {
        const char *file = "[bundle]\n", *outputs = "[outputs]\n", *variant = "[variant any]\n";
        text_list ratios = {0};

        for (int i = 0; i < 10; i++) {
            outputs = pool_printf(&fixture.pool, "%so%d = count\n", outputs, i);
            variant =
                pool_printf(&fixture.pool, "%so%d = r%d\n", variant, i, 1 + (int)random_below(7));
        }
        for (uint64_t left = 1 + random_below(6); left; left--) {
            int first = (int)random_below(5), second = 5 + (int)random_below(5);

            file = pool_printf(&fixture.pool, "%sgroup = o%d o%d\n", file, first, second);
            list_add(&fixture.pool, &ratios, pool_printf(&fixture.pool, "o%d, o%d", first, second));
        }
        fixture_write("bundles/mine.conf",
                      pool_printf(&fixture.pool, "%s%s%s", file, outputs, variant));
        simulated.counters = 2 + (unsigned)random_below(6);
        fixture_start("[agent]\ncpus = 0\n[bundles]\nmine\n");
        list_each (ratio, &ratios) {
            bool together = count_together(
                pool_printf(&fixture.pool, "bundle.mine.%.2s bundle.mine.%s", *ratio, *ratio + 4));

            assert_int_equal(together, !strstr(fixture_problems(), *ratio));
        }
        if (simulated.counters == 7)
            assert_in_range(simulated.open_now, 1, 7);
    }
}

TEST(a_group_line_with_a_typo_is_reported)
{
    fixture_use("sparse");
    fixture_write("bundles/mine.conf", "[bundle]\ngroup = hits, mises\n[outputs]\nhits = count\n"
                                       "misses = count\n[variant any]\nhits = r1\nmisses = r2\n");
    fixture_start("[bundles]\nmine\n");
    assert_contains(fixture_problems(), "error 2: group: 'mises' is not an output");
    assert_contains(fixture_problems(), "misses");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_formula_of_zen_4s_core_bundles_has_one_group),
        FIXTURE_TEST(only_what_cannot_fit_is_split_and_status_says_so),
        FIXTURE_TEST(what_fits_at_once_is_opened_once),
        FIXTURE_TEST(an_event_is_copied_where_two_groups_cannot_share_it),
        FIXTURE_TEST(a_weak_group_gives_way_to_a_pinned_user_on_that_cpu_alone),
        FIXTURE_TEST(a_value_that_moves_to_another_copy_while_one_starves_neither_jumps_nor_loses),
        FIXTURE_TEST(a_ratio_is_either_in_one_group_or_reported),
        FIXTURE_TEST(a_group_line_with_a_typo_is_reported),
    };

    return cmocka_run_group_tests_name("weak groups", tests, NULL, NULL);
}
