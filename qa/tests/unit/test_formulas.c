/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Formulas as clients get them: with which values, by which instances, and when not at all. */
#include "unit/clients.h"

#include <errno.h>

#define RATE "[metrics]\nrate = r1 / duration_time / 1000\n"

TEST(a_total_is_the_formula_over_the_sums)
{
    struct client *client;

    fixture_use("sparse");
    client = serve("[metrics]\nshare = r64 / (r64 + r1)\nshare.unit = 100%\n"
                   "share.threshold = share > 0.51\n"
                   "mean = r1 / #num_cpus_online / duration_time / 1000\n");
    fetch(client, "metric.share metric.total.share formula.threshold.metric.share "
                  "formula.threshold.metric.total.share metric.mean metric.total.mean");
    assert_near(fetched("metric.share", "cpu0"), 100 * 1100.0 / 2101, 1e-6);
    assert_near(fetched("metric.total.share", NULL),
                100 * true_total(100) / (true_total(100) + true_total(1)), 1e-6);
    assert_true(fetched("formula.threshold.metric.share", "cpu0") == 1);
    assert_true(fetched("formula.threshold.metric.share", "cpu9") == 0);
    assert_true(fetched("formula.threshold.metric.total.share", NULL) == 0);
    assert_near(fetched("metric.mean", "cpu3"), true_rate(1, 3), 1e-6);
    assert_near(fetched("metric.total.mean", NULL), true_total(1) / 8, 1e-6);
}

TEST(a_value_knows_how_many_counters_and_how_much_cpu_time_it_covers)
{
    struct client *client;

    fixture_use("skylake-sp");
    client = serve("[metrics]\nboxes = aggr_nr(imc@cas_count_read@)\n"
                   "cpus = 0 * r1 + #cpu_time / duration_time\n");
    fetch(client, "metric.boxes metric.total.boxes metric.cpus metric.total.cpus");
    assert_true(fetched("metric.boxes", "socket1") > 1);
    assert_true(fetched("metric.total.boxes", NULL) == 2 * fetched("metric.boxes", "socket1"));
    assert_near(fetched("metric.cpus", "cpu5"), 1, 1e-9);
    assert_near(fetched("metric.total.cpus", NULL), 8, 1e-9);
}

/* Both would be served as formula.event.r1_h, though :h is the hypervisor and :H the host. */
TEST(an_archive_is_not_told_to_compute_a_formula_from_another_s_event)
{
    fixture_use("skylake-sp");
    serve("[metrics]\nhost = r1:H / duration_time\nhypervisor = r1:h / duration_time\n");
    assert_contains(help_of("metric.host"), "value = (formula.event.r1_h.value / duration_time)");
    assert_null(strstr(help_of("metric.hypervisor"), "formula.event.r1_h.value"));
    assert_contains(fixture_problems(), "r1:h counts for formulas, but is not served by itself");
}

TEST(a_total_s_help_says_what_it_covers)
{
    static const char *const totals[] = {"bundle.ipc.total.cycles", "ratio.ipc.total.ipc",
                                         "metric.total.rate"};

    fixture_use("skylake-sp");
    serve("[bundles]\nipc\n" RATE);
    for (size_t i = 0; i < COUNT_OF(totals); i++)
        assert_contains(help_of(totals[i]), "the whole machine");
    serve("[agent]\ncpus = 0-1,4\n[bundles]\nipc\n" RATE);
    for (size_t i = 0; i < COUNT_OF(totals); i++) {
        assert_contains(help_of(totals[i]), "only what is counted on CPUs 0-1,4");
        assert_null(strstr(help_of(totals[i]), "whole machine"));
    }
}

TEST(instances_are_the_finest_that_the_terms_share)
{
    fixture_use("skylake-sp");
    serve("[metrics]\na = r1 / cs\nb = r1 / cpu@event=0x3c,any=1@\n"
          "c = r1 / imc@cas_count_read@\nd = #num_cpus\n");
    assert_string_equal(fixture_instances("metric.a"), "cpu0 cpu1 cpu2 cpu3 cpu4 cpu5 cpu6 cpu7");
    assert_string_equal(fixture_instances("metric.b"),
                        "socket0/core0 socket0/core1 socket1/core0 socket1/core1");
    assert_string_equal(fixture_instances("metric.c"), "socket0 socket1");
    assert_string_equal(fixture_instances("metric.d"), "machine");
    fixture_use("power10");
    serve("[metrics]\neach = hv_24x7@PM_PAU_CYC\\,chip\\=?@ / duration_time\n"
          "two = hv_24x7@PM_PAU_CYC,chip=0@ / hv_24x7@PM_PAU_CYC,chip=1@\n");
    assert_contains(fixture_instances("metric.each"), "chip0 chip1");
    assert_string_equal(fixture_instances("metric.two"), "machine");
}

TEST(a_socket_s_boxes_are_not_set_against_some_of_its_cpus)
{
    fixture_use("skylake-sp");
    serve("[agent]\ncpus = 0-6\n[metrics]\nc = r1 / imc@cas_count_read@\n");
    assert_contains(fixture_problems(), "error 4: c: it sets the counts of CPUs against those of a "
                                        "whole socket, and [agent] cpus leaves out some");
}

TEST(a_division_by_zero_gives_no_value_but_a_duty_cycle)
{
    struct client *client;

    fixture_use("sparse");
    client = serve("[metrics]\nx = max(1, r1 / (r2 - r2))\ny = d_ratio(r1, r2 - r2)\n");
    fetch(client, "metric.x metric.total.x formula.dutycycle.metric.x metric.y");
    assert_true(isnan(fetched("metric.x", NULL)) && isnan(fetched("metric.total.x", NULL)));
    assert_true(fetched("formula.dutycycle.metric.x", "cpu1") == 1);
    assert_true(fetched("metric.y", "cpu1") == 0);
}

TEST(a_starved_term_takes_the_value_of_its_cpu_and_the_total)
{
    struct client *client;

    fixture_use("sparse");
    client = serve("[metrics]\nx = d_ratio(r1, cs - cs)\n");
    fetch(client, "metric.x metric.total.x");
    simulated_pin(1, 4);
    fixture_wait(1000);
    fetch(client, "metric.x metric.total.x");
    assert_true(isnan(fetched("metric.x", "cpu1")) && isnan(fetched("metric.total.x", NULL)));
    assert_false(isnan(fetched("metric.x", "cpu2")));
    assert_string_equal(fixture_state("metric.x"), "starved");
}

static int refuse_r2_on_cpu1(const struct open_request *request, size_t group_size)
{
    (void)group_size;
    return request->encoding->config[0] == 2 && request->cpu == 1 ? EINVAL : 0;
}

TEST(a_term_that_one_cpu_refuses_leaves_no_total)
{
    fixture_use("sparse");
    simulated.refuse = refuse_r2_on_cpu1;
    fetch(serve("[metrics]\nx = r1 / r2\n"), "metric.x metric.total.x");
    assert_true(isnan(fetched("metric.x", "cpu1")) && isnan(fetched("metric.total.x", NULL)));
    assert_near(fetched("metric.x", "cpu2"), true_rate(1, 2) / true_rate(2, 2), 1e-6);
    assert_contains(fixture_problems(), "warning 2: r2, on some CPUs");
}

static int refuse_r2(const struct open_request *request, size_t group_size)
{
    (void)group_size;
    return request->encoding->config[0] == 2 ? ENOENT : 0;
}

TEST(a_refused_formula_takes_no_counters)
{
    fixture_use("sparse");
    simulated.refuse = refuse_r2;
    serve("[metrics]\nx = r3 + r1 / r2\ny = r1\n");
    assert_string_equal(fixture_groups(0), "r1");
    assert_string_equal(fixture_names(), "formula.event.r1 metric.y");
    assert_contains(fixture_problems(), "error 2: r2: the kernel will not open it");
}

TEST(multiplexed_terms_are_scaled_and_give_their_duty_cycle)
{
    struct client *client;

    fixture_use("sparse");
    client =
        serve("[metrics]\nx = (r1 + r2 + r3) / r4\ny = (r5 + r6 + r7) / r4 / duration_time\n" RATE);
    fetch(client, "metric.x formula.dutycycle.metric.total.x metric.rate");
    assert_near(fetched("formula.dutycycle.metric.total.x", NULL), 0.5, 0.01);
    assert_near(fetched("metric.x", "cpu0"), 3006.0 / 1004, 1e-4);
    assert_near(fetched("metric.rate", "cpu0"), true_rate(1, 0), 1e-4);
}

TEST(a_bundle_s_ratios_are_served)
{
    struct client *client;

    fixture_use("skylake-sp");
    client = serve("[bundles]\nipc\npower\n");
    fetch(client, "ratio.ipc.ipc ratio.ipc.total.ghz ratio.power.package_watts");
    assert_near(fetched("ratio.ipc.ipc", "cpu3"), true_rate(0xc0, 3) / true_rate(0x3c, 3), 1e-6);
    assert_near(fetched("ratio.ipc.total.ghz", NULL), true_total(0x3c) / 8 / 1e6, 1e-6);
    assert_int_equal(metric_called("ratio.power.package_watts")->desc.indom,
                     metric_called("bundle.power.package")->desc.indom);
}

TEST(a_formula_keeps_its_descriptor_or_is_refused)
{
    fixture_use("skylake-sp");
    serve(RATE);
    fixture_reload("[metrics]\nrate = imc@cas_count_read@\n");
    agent_sync(&fixture.agent);
    assert_contains(fixture_problems(), "error 2: metric.rate: it was first served with another");
}

TEST(a_formula_that_cannot_be_counted_is_refused_with_its_line)
{
    static const char *const cases[][2] = {
        {"a = b\nb = c + 1\nc = a", "error 3: b: the formulas form a cycle, b -> c -> a -> b"},
        {"a = a + 1", "error 2: a: the formulas form a cycle, a -> a"},
        {"total_faults = faults\nb = total_fault",
         "error 3: b: unknown name 'total_fault'; did you mean 'total_faults'?"},
        {"a = cyclez", "error 2: a: unknown event 'cyclez'; did you mean 'cycles'?"},
        {"a = page-faults", "write the event as page\\-faults"},
        {"a = cs +\nb = a", "error 3: b: in a (line 2), its definition has an error"},
        {"a = cs / 0", "error 2: a: it can never have a value"},
        {"a = max(faults, 2 * cs % (1 - 1)) + 1", "error 2: a: it can never have a value"},
        {"a = aggr_nr(b)\nb = cs / faults", "error 2: a: aggr_nr() takes an event, and b is a"},
        {"a = 1 / 0", "error 2: a: it can never have a value"},
        {"a = cs\na.threshold = b > 1", "error 3: a is served without its threshold"},
        {"a = nothing optional", "note 2: optional, and skipped: a: unknown event"},
        {"cycles", "error 2: 'cycles' is an event and not a metric"},
        {"ipc", "error 2: 'ipc' is a bundle and not a metric"},
        {"TopdownL1", "error 2: unknown metric or group 'TopdownL1'; vendors' names need"},
        {"a = cs\na:x", "error 3: unknown modifier"},
    };

    fixture_use("sparse");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_start(pool_printf(&fixture.pool, "[metrics]\n%s\n", cases[i][0]));
        assert_contains(fixture_problems(), cases[i][1]);
    }
}

TEST(the_branch_that_is_ruled_out_may_name_what_the_machine_lacks)
{
    fixture_use("sparse");
    serve("[metrics]\ncs = cs if #num_cpus_online > 1 else nothing\n"
          "b = nothing if has_event(nothing) else faults\n");
    assert_string_equal(fixture_problems(), "");
    assert_string_equal(fixture_groups(0), "cs faults");
}

TEST(formulas_that_double_at_each_step_are_still_small)
{
    const char *config = "[metrics]\nf0 = r1\n";

    fixture_use("sparse");
    for (int i = 1; i <= 40; i++)
        config = pool_printf(&fixture.pool, "%sf%d = f%d + f%d\n", config, i, i - 1, i - 1);
    fetch(serve(config), "metric.f0 metric.f30");
    assert_near(fetched("metric.f30", "cpu0"), fetched("metric.f0", "cpu0") * 0x1p30, 1e-9);
    assert_contains(fixture_problems(), "formulas name each other more than 32 deep");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_total_is_the_formula_over_the_sums),
        FIXTURE_TEST(a_value_knows_how_many_counters_and_how_much_cpu_time_it_covers),
        FIXTURE_TEST(an_archive_is_not_told_to_compute_a_formula_from_another_s_event),
        FIXTURE_TEST(a_total_s_help_says_what_it_covers),
        FIXTURE_TEST(instances_are_the_finest_that_the_terms_share),
        FIXTURE_TEST(a_socket_s_boxes_are_not_set_against_some_of_its_cpus),
        FIXTURE_TEST(a_division_by_zero_gives_no_value_but_a_duty_cycle),
        FIXTURE_TEST(a_starved_term_takes_the_value_of_its_cpu_and_the_total),
        FIXTURE_TEST(a_term_that_one_cpu_refuses_leaves_no_total),
        FIXTURE_TEST(a_refused_formula_takes_no_counters),
        FIXTURE_TEST(multiplexed_terms_are_scaled_and_give_their_duty_cycle),
        FIXTURE_TEST(a_bundle_s_ratios_are_served),
        FIXTURE_TEST(a_formula_keeps_its_descriptor_or_is_refused),
        FIXTURE_TEST(a_formula_that_cannot_be_counted_is_refused_with_its_line),
        FIXTURE_TEST(the_branch_that_is_ruled_out_may_name_what_the_machine_lacks),
        FIXTURE_TEST(formulas_that_double_at_each_step_are_still_small),
    };

    return cmocka_run_group_tests_name("formulas", tests, NULL, NULL);
}
