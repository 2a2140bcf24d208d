/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a table's metric means: by itself, in a user's formula, and once it is corrected. */
#include "unit/clients.h"

#include <stdlib.h>

#include "metrics/formula.h"

#define CONFIG "[agent]\ntables = tables\n[metrics]\n"

static void use_table(void)
{
    fixture_use("skylake-sp");
    fixture_write("sys/proc/cpuinfo",
                  "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 85\nstepping : 4\n");
    fixture_write("tables/x86/mapfile.csv", "GenuineIntel-6-55,v1,model,core\n");
    fixture_write(
        "tables/x86/model/metrics.json",
        "[{'MetricName': 'volume', 'MetricExpr': 'r1', 'ScaleUnit': '2MB',"
        "  'MetricThreshold': 'volume > 2000000'},"
        " {'MetricName': 'latency', 'MetricExpr': '1e9 * r1 / r2 / r3'},"
        " {'MetricName': 'share', 'MetricExpr': 'volume / r2',"
        "  'MetricGroup': 'tma_L4_group;tma_l3_bound_group'},"
        " {'MetricName': 'pmem', 'MetricExpr': '(r1 / r2 if #has_pmem > 0 else 0) * #num_dies'},"
        " {'MetricName': 'rest', 'MetricExpr': 'share - pmem'},"
        " {'MetricName': 'tma_info_system_turbo_utilization', 'MetricExpr': 'r1 / r1'},"
        " {'MetricName': 'tma_info_system_core_frequency',"
        "  'MetricExpr': 'tma_info_system_turbo_utilization * r3 / 1e9 / duration_time'},"
        " {'MetricName': 'hit', 'MetricExpr': 'tma_info_system_core_frequency * share'}]");
}

static double per_second(uint64_t config)
{
    return 1000 * true_rate(config, 0);
}

TEST(a_table_s_metric_is_that_of_a_second_at_any_interval)
{
    const char *names = "metric.volume metric.latency metric.share formula.threshold.metric.volume";
    struct client *client;

    use_table();
    fetch(client = serve(CONFIG "volume latency share\n"), names);
    for (uint64_t milliseconds = 100; milliseconds < 100000; milliseconds *= 7) {
        fixture_wait(milliseconds);
        fetch(client, names);
        assert_near(fetched("metric.volume", "cpu0"), 2 * per_second(1), 1e-6);
        assert_near(fetched("metric.latency", "cpu0"),
                    1e9 * per_second(1) / per_second(2) / per_second(3), 1e-6);
        assert_near(fetched("metric.share", "cpu0"), per_second(1) / per_second(2), 1e-6);
        assert_true(fetched("formula.threshold.metric.volume", "cpu0") == 0);
        assert_true(fetched("formula.threshold.metric.volume", "cpu1") == 1);
    }
    assert_contains(help_of("metric.volume"), "The counts in it are those of an average second.");
    assert_null(strstr(help_of("metric.share"), "average second"));
}

TEST(a_user_s_formula_means_what_it_says)
{
    const struct {
        const char *formula;
        double value;
    } cases[] = {{"r1", 60 * per_second(1)},
                 {"duration_time + 0 * r1", 60},
                 {"3 * volume", 3 * per_second(1)},
                 {"volume / duration_time", per_second(1)},
                 {"volume / r2", per_second(1) / per_second(2)},
                 {"volume / (r2 / duration_time)", per_second(1) / per_second(2)},
                 {"r2 - volume", 60 * (per_second(2) - per_second(1))},
                 {"volume > 2000000", 0}};

    use_table();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *names = "metric.mine formula.threshold.metric.mine";
        struct client *client = serve(
            pool_printf(&fixture.pool, CONFIG "volume\nmine = %s\nmine.threshold = mine < %.17g\n",
                        cases[i].formula, 1.001 * cases[i].value + 0.001));

        fetch(client, names);
        fixture_wait(60000);
        fetch(client, names);
        assert_near(fetched("metric.mine", "cpu0"), cases[i].value, 1e-4);
        assert_true(fetched("formula.threshold.metric.mine", "cpu0") == 1);
    }
}

TEST(a_name_that_the_user_gave_an_event_means_that_event)
{
    use_table();
    fetch(serve("[dynamic]\ncpu/event=0xc5,name=Branches/ 3\n{r7,cpu/r8,name=volume/}\n" CONFIG
                "own = Branches / r2\nhidden = volume / r1\nshare\nuser = Branches:u\n"),
          "metric.own metric.hidden metric.share");
    assert_near(fetched("metric.own", "cpu0"), per_second(0xc5) / per_second(2), 1e-3);
    assert_near(fetched("metric.hidden", "cpu0"), per_second(8) / per_second(1), 1e-3);
    assert_near(fetched("metric.share", "cpu0"), per_second(1) / per_second(2), 1e-3);
    assert_int_equal(fixture_evsel("formula.event.branches_u")->encoding.config[0], 0xc5);
    assert_true(fixture_evsel("formula.event.branches_u")->encoding.flags & EXCLUDE_KERNEL);
}

TEST(a_corrected_frequency_has_a_total_of_its_own_size_and_says_so)
{
    const char *name = "metric.total.tma_info_system_core_frequency";

    use_table();
    fetch(serve(CONFIG "all\n"), name);
    assert_near(fetched(name, NULL), true_total(3) / 8 / 1e6, 1e-6);
    assert_contains(help_of(name), "The formula is corrected, and may differ from perf's: the "
                                   "table adds up the CPUs' frequencies.");
    assert_contains(help_of("metric.hit"), "Its term tma_info_system_core_frequency is corrected");
    assert_null(strstr(help_of("metric.share"), "corrected"));
}

TEST(what_the_machine_lacks_is_absent_and_no_fault)
{
    use_table();
    assert_near(fetch_one(serve(CONFIG "pmem rest\n"), "metric.rest", "cpu0"),
                per_second(1) / per_second(2), 1e-6);
    assert_false(is_served("metric.pmem"));
    assert_string_equal(fixture_problems(),
                        "note 4: pmem: this machine lacks what it measures; nothing need be done");
}

TEST(a_parent_s_name_may_begin_like_a_level)
{
    pmLabelSet *labels = NULL;

    use_table();
    serve(CONFIG "share\n");
    formula_label(metric_called("metric.share"), &labels);
    assert_contains(labels->json, "\"parent\":\"tma_l3_bound\"");
    pmFreeLabelSets(labels, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_table_s_metric_is_that_of_a_second_at_any_interval),
        FIXTURE_TEST(a_user_s_formula_means_what_it_says),
        FIXTURE_TEST(a_name_that_the_user_gave_an_event_means_that_event),
        FIXTURE_TEST(a_corrected_frequency_has_a_total_of_its_own_size_and_says_so),
        FIXTURE_TEST(what_the_machine_lacks_is_absent_and_no_fault),
        FIXTURE_TEST(a_parent_s_name_may_begin_like_a_level),
    };

    return cmocka_run_group_tests_name("table metrics", tests, NULL, NULL);
}
