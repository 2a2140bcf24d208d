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

TEST(a_category_that_has_only_a_ratio_is_not_called_uncountable)
{
    start_zen4(false);
    assert_non_null(fixture_series("ratio.topdown.memory_bound"));
    assert_null(fixture_series("bundle.topdown.memory_bound"));
    assert_null(strstr(fixture_problems(), "memory_bound"));
}

TEST(only_what_cannot_fit_is_split_and_status_says_so)
{
    start_zen4(true);
    assert_true(count_together("bundle.topdown.slots bundle.topdown.bad_speculation "
                               "bundle.topdown.frontend_bound bundle.topdown.backend_bound"));
    assert_false(count_together("bundle.topdown.slots bundle.topdown.smt_contention"));
    assert_contains(fixture_problems(), "warning 4: the terms of ratio.topdown.smt_contention are "
                                        "counted at different moments");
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

/* The example at the top of plan/weak.c, with r1 to r4 for a to d. */
TEST(a_copy_is_made_only_where_no_group_has_room)
{
    fixture_use("sparse");
    simulated.counters = 3;
    fixture_start("[metrics]\nab = r1 / r2\nac = r1 / r3\nbc = r2 / r3\n"
                  "ad = r1 / r4\nbd = r2 / r4\n");
    assert_string_equal(fixture_groups(0), "r1 r2 r3 | r4 r1 r2");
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

/* Each output is one event, and each ratio names two of them. */
TEST(a_ratio_is_either_in_one_group_or_reported)
{
    fixture_use("sparse");
    for (int round = 0; round < 100; round++) {
        const char *file = "[ratios]\n", *outputs = "[outputs]\n", *variant = "[variant any]\n";
        text_list ratios = {0};

        for (int i = 0; i < 10; i++) {
            outputs = pool_printf(&fixture.pool, "%so%d = count\n", outputs, i);
            variant =
                pool_printf(&fixture.pool, "%so%d = r%d\n", variant, i, 1 + (int)random_below(7));
        }
        for (uint64_t left = 1 + random_below(6); left; left--) {
            int first = (int)random_below(5), second = 5 + (int)random_below(5);

            file = pool_printf(&fixture.pool, "%so%d_o%d = o%d / o%d\n", file, first, second, first,
                               second);
            list_add(&fixture.pool, &ratios, pool_printf(&fixture.pool, "o%d_o%d", first, second));
        }
        fixture_write("bundles/mine.conf",
                      pool_printf(&fixture.pool, "%s%s%s", file, outputs, variant));
        simulated.counters = 2 + (unsigned)random_below(6);
        fixture_start("[agent]\ncpus = 0\n[bundles]\nmine\n");
        list_each (ratio, &ratios) {
            bool together = count_together(
                pool_printf(&fixture.pool, "bundle.mine.%.2s bundle.mine.%s", *ratio, *ratio + 3));

            assert_int_equal(together, !strstr(fixture_problems(), *ratio));
        }
        if (simulated.counters == 7)
            assert_in_range(simulated.open_now, 1, 7);
    }
}

static bool formula_has_one_group(const char *name)
{
    const struct part *part = fixture_series(name)->computation->parts.at;
    const struct group *first = part->inputs->input->series.values.at->terms->counter->group;

    for (size_t i = 0; i < part->source->program.inputs.count; i++)
        if (part->inputs[i].input->series.values.at->terms->counter->group != first)
            return false;
    return true;
}

/* Unlike a bundle's ratios, these have events of their own, so one never splits another. */
TEST(every_formula_that_fits_has_one_group)
{
    fixture_use("sparse");
    for (int round = 0; round < 100; round++) {
        const char *config = "[agent]\ncpus = 0\n[metrics]\n";
        size_t formulas = 1 + random_below(12), terms = 0;
        unsigned distinct[12];

        for (size_t i = 0; i < formulas; i++) {
            unsigned events = 0;

            config = pool_printf(&fixture.pool, "%sf%zu = 0", config, i);
            for (uint64_t left = 1 + random_below(6); left; left--) {
                unsigned event = 1 + (unsigned)random_below(9);

                config = pool_printf(&fixture.pool, "%s + r%u", config, event);
                events |= 1U << event;
            }
            config = pool_printf(&fixture.pool, "%s\n", config);
            terms += distinct[i] = (unsigned)__builtin_popcount(events);
        }
        simulated.counters = 2 + (unsigned)random_below(8);
        fixture_start(config);
        for (size_t i = 0; i < formulas; i++) {
            const char *name = pool_printf(&fixture.pool, "metric.f%zu", i);

            assert_int_equal(formula_has_one_group(name), distinct[i] <= simulated.counters);
            assert_int_equal(fixture_series(name)->split != NULL, distinct[i] > simulated.counters);
        }
        assert_in_range(simulated.open_now, 1, simulated.counters == 9 ? 9 : terms);
    }
}

TEST(formulas_share_a_copy_of_what_they_all_divide_by)
{
    const char *config = "[metrics]\n";

    fixture_use("sparse");
    for (int i = 2; i < 11; i++)
        config = pool_printf(&fixture.pool, "%sf%d = r%x / r1\nsame%d = f%d\n", config, i, i, i, i);
    fixture_start(config);
    assert_string_equal(fixture_groups(0), "r2 r1 r3 r4 | r5 r6 r7 r1 | r8 r9 ra r1");
}

TEST(slots_is_copied_for_a_formula_that_has_no_room_beside_it)
{
    fixture_use("sapphire-rapids");
    simulated.topdown = true;
    simulated.counters = 2;
    fixture_start("[metrics]\na = (r1 + r2) / topdown\\-retiring\n"
                  "b = (r3 + r4) / topdown\\-retiring / slots\n");
    assert_true(formula_has_one_group("metric.a"));
    assert_true(formula_has_one_group("metric.b"));
    assert_string_equal(fixture_groups(0),
                        "slots r1 r2 topdown_retiring | slots r3 r4 topdown_retiring");
}

TEST(a_plan_that_ran_out_of_time_is_finished_without_a_fetch)
{
    const char *config = "[agent]\ncpus = 0\n[metrics]\n", *quickly;

    fixture_use("sparse");
    for (int i = 2; i < 20; i++)
        config = pool_printf(&fixture.pool, "%sf%d = r%x / r1\n", config, i, i);
    fixture_start(config);
    quickly = fixture_groups(0);
    simulated.open_ns = 20 * MILLISECOND;
    fixture_start(config);
    fixture_wait(30000);
    assert_string_equal(fixture_groups(0), quickly);
}

TEST(a_ratio_with_a_typo_is_reported)
{
    fixture_use("sparse");
    fixture_write("bundles/mine.conf", "[ratios]\nrate = hits / mises\n[outputs]\nhits = count\n"
                                       "misses = count\n[variant any]\nhits = r1\nmisses = r2\n");
    fixture_start("[bundles]\nmine\n");
    assert_contains(fixture_problems(),
                    "error 2: 'mises' is not an output or a ratio; did you mean 'misses'?");
    assert_string_equal(fixture_names(), "bundle.mine.hits bundle.mine.misses");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_formula_of_zen_4s_core_bundles_has_one_group),
        FIXTURE_TEST(a_category_that_has_only_a_ratio_is_not_called_uncountable),
        FIXTURE_TEST(only_what_cannot_fit_is_split_and_status_says_so),
        FIXTURE_TEST(what_fits_at_once_is_opened_once),
        FIXTURE_TEST(an_event_is_copied_where_two_groups_cannot_share_it),
        FIXTURE_TEST(a_copy_is_made_only_where_no_group_has_room),
        FIXTURE_TEST(a_weak_group_gives_way_to_a_pinned_user_on_that_cpu_alone),
        FIXTURE_TEST(a_value_that_moves_to_another_copy_while_one_starves_neither_jumps_nor_loses),
        FIXTURE_TEST(a_ratio_is_either_in_one_group_or_reported),
        FIXTURE_TEST(every_formula_that_fits_has_one_group),
        FIXTURE_TEST(formulas_share_a_copy_of_what_they_all_divide_by),
        FIXTURE_TEST(slots_is_copied_for_a_formula_that_has_no_room_beside_it),
        FIXTURE_TEST(a_plan_that_ran_out_of_time_is_finished_without_a_fetch),
        FIXTURE_TEST(a_ratio_with_a_typo_is_reported),
    };

    return cmocka_run_group_tests_name("weak groups", tests, NULL, NULL);
}
