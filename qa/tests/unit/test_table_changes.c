/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the tables of Linux 7.2 have, and those of 6.12 do not. */
#include "unit/clients.h"

#include "event/formula.h"

#define CONFIG "[agent]\ntables = tables\n[metrics]\n"
#define COMMON                                                                                     \
    "[{'MetricName': 'CPUs_utilized', 'MetricExpr':"                                               \
    "  '(software@cpu\\\\-clock\\\\,name\\\\=cpu\\\\-clock@ if #target_cpu else none) / "          \
    "duration_time'}, {'MetricName': 'share', 'MetricExpr': 'r3 / r4'}]"

static void use_table(const char *machine, const char *records)
{
    fixture_use(machine);
    fixture_write("tables/x86/mapfile.csv", "GenuineIntel-6-(55|97),v1,model,core\n");
    fixture_write("tables/x86/model/metrics.json", records);
}

static double ratio(uint64_t dividend, uint64_t divisor)
{
    return true_rate(dividend, 0) / true_rate(divisor, 0);
}

TEST(a_retirement_latency_is_the_table_s_mean_and_the_help_says_so)
{
    use_table("skylake-sp",
              "[{'EventName': 'LOAD.HIT', 'EventCode': '1', 'RetirementLatencyMean': 5.71},"
              " {'EventName': 'LOAD.MISS', 'EventCode': '3'},"
              " {'MetricName': 'hit', 'MetricExpr': 'LOAD.HIT * LOAD.HIT:R / r2'},"
              " {'MetricName': 'miss', 'MetricExpr': 'LOAD.MISS * LOAD.MISS:R / r2'}]");
    fetch(serve(CONFIG "all\n"), "metric.hit metric.total.hit");
    assert_near(fetched("metric.hit", "cpu0"), 5.71 * ratio(1, 2), 1e-6);
    assert_near(fetched("metric.total.hit", NULL), 5.71 * true_total(1) / true_total(2), 1e-6);
    assert_contains(help_of("metric.hit"),
                    "LOAD.HIT:R is not measured: it is the table's mean, 5.71 cycles.");
    assert_string_equal(fixture_problems(),
                        "warning 4: miss: LOAD.MISS:R is a retirement latency, which perf samples, "
                        "and the tables give no mean for it; choose another metric");
}

TEST(the_common_metrics_are_on_every_cpu_and_yield_to_its_own)
{
    static const char *const machines[] = {"skylake-sp", "zen4", "neoverse", "vm"};

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        use_table(machines[i], "[{'MetricName': 'share', 'MetricExpr': 'r1 / r2'}]");
        fixture_write("tables/common/common/metrics.json", COMMON);
        fixture_write("tables/x86/model/extra-metricgroups.json", "{'group': 'About it'}");
        assert_true(fetch_one(serve(CONFIG "CPUs_utilized\n"), "metric.CPUs_utilized", "cpu0") > 0);
        assert_string_equal(fixture_problems(), "");
    }
    fixture_use("skylake-sp");
    assert_near(fetch_one(serve(CONFIG "share\n"), "metric.share", "cpu0"), ratio(1, 2), 1e-6);
    fixture_use("zen4");
    assert_near(fetch_one(serve(CONFIG "share\n"), "metric.share", "cpu0"), ratio(3, 4), 1e-6);
}

TEST(a_name_that_one_file_gives_two_formulas_serves_both)
{
    use_table("skylake-sp", "[{'MetricName': 'share', 'MetricExpr': 'r1 / r2'},"
                            " {'MetricName': 'share', 'MetricExpr': 'r3 / r2',"
                            "  'MetricGroup': 'second'}]");
    fixture_write("tables/x86/model/other.json", "[{'MetricName': 'share', 'MetricExpr': 'r4'}]");
    fetch(serve(CONFIG "share\n"), "metric.share metric.share_2");
    assert_near(fetched("metric.share", "cpu0"), ratio(1, 2), 1e-6);
    assert_near(fetched("metric.share_2", "cpu0"), ratio(3, 2), 1e-6);
    assert_near(fetch_one(serve(CONFIG "second\n"), "metric.share_2", "cpu0"), ratio(3, 2), 1e-6);
    assert_false(is_served("metric.share"));
    assert_null(fixture_series("metric.share_2")->output->formula->perf_name);
}

static double on_large_cores(uint64_t config)
{
    double sum = 0;

    for (int cpu = 0; cpu < 4; cpu++)
        sum += true_rate(config, cpu);
    return sum;
}

TEST(a_formula_keeps_to_the_core_types_that_count_its_events)
{
    use_table("alder-lake", "[{'EventName': 'LARGE.ONLY', 'EventCode': '1', 'Unit': 'cpu_core'},"
                            " {'MetricName': 'large', 'MetricExpr': 'LARGE.ONLY / r2'},"
                            " {'MetricName': 'small', 'Unit': 'cpu_atom',"
                            "  'MetricExpr': 'r2 / msr@tsc\\\\,cpu=cpu_atom@'}]");
    fetch(serve(CONFIG "all\nown = msr@tsc\\,cpu\\=cpu_core@\n"), "metric.total.large");
    assert_string_equal(fixture_problems(), "");
    assert_string_equal(instances_of("metric.total.large"), "cpu_core");
    assert_near(fetched("metric.total.large", "cpu_core"), on_large_cores(1) / on_large_cores(2),
                1e-6);
    assert_string_equal(fixture_instances("metric.small"), "cpu4 cpu5 cpu6 cpu7");
    assert_string_equal(fixture_instances("metric.own"), "cpu0 cpu1 cpu2 cpu3");
}

TEST(the_constraint_for_thresholds_groups_unless_the_watchdog_is_on)
{
    use_table("skylake-sp", "[{'MetricName': 'share', 'MetricExpr': 'r1 / r2',"
                            "  'MetricConstraint': 'NO_THRESHOLD_AND_NMI'}]");
    serve(CONFIG "share\n");
    assert_int_equal(formula_definition(fixture_series("metric.share")->output->formula)->grouping,
                     GROUP_UNLESS_WATCHDOG);
}

TEST(a_cpu_without_metrics_is_told_the_cause_and_the_cure)
{
    use_table("skylake-sp", "[{'EventName': 'LOAD.HIT', 'EventCode': '1'}]");
    fixture_write("tables/common/common/metrics.json", COMMON);
    fixture_start(CONFIG "TopdownL1\n");
    assert_contains(fixture_problems(),
                    "have this CPU's events but none of its metrics: `make tables LINUX=sid`");
    fixture_use("zen4");
    fixture_start(CONFIG "TopdownL1\n");
    assert_contains(fixture_problems(), "lack this CPU, AuthenticAMD-25-11: ");
    assert_contains(fixture_problems(), "[agent] cpuid");
}

TEST(the_config_s_cpuid_chooses_the_tables_and_a_reload_changes_it)
{
    use_table("neoverse", "[{'MetricName': 'share', 'MetricExpr': 'r1 / r2'}]");
    assert_near(fetch_one(serve(CONFIG "share\n[agent]\ncpuid = GenuineIntel-6-55\n"),
                          "metric.share", "cpu0"),
                ratio(1, 2), 1e-6);
    fixture_reload(CONFIG "share\n[agent]\ncpuid = 0x410fd830\n");
    assert_contains(fixture_problems(), "lack this CPU, 0x410fd830: ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_retirement_latency_is_the_table_s_mean_and_the_help_says_so),
        FIXTURE_TEST(the_common_metrics_are_on_every_cpu_and_yield_to_its_own),
        FIXTURE_TEST(a_name_that_one_file_gives_two_formulas_serves_both),
        FIXTURE_TEST(a_formula_keeps_to_the_core_types_that_count_its_events),
        FIXTURE_TEST(the_constraint_for_thresholds_groups_unless_the_watchdog_is_on),
        FIXTURE_TEST(a_cpu_without_metrics_is_told_the_cause_and_the_cure),
        FIXTURE_TEST(the_config_s_cpuid_chooses_the_tables_and_a_reload_changes_it),
    };

    return cmocka_run_group_tests_name("table changes", tests, NULL, NULL);
}
