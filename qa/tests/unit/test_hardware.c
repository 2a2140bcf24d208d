/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Quirks that the lab's kernel does not have, or that take too long there. */
#include "unit/fixture.h"

#define PMUS "sys/bus/event_source/devices/"
#define CHIP_1 "hv_24x7.PM_PB_CYC_chip_1"
#define GPCI "hv_gpci.request_1"

enum {
    HV_24X7 = 11,
    HV_GPCI = 12,
    HOUR_MS = 3600 * 1000
};

static uint64_t leap;

static void start_power(const char *lines)
{
    fixture_use("power9");
    simulated.free_types |= 1 << HV_24X7 | 1 << HV_GPCI;
    fixture_start(pool_printf(&fixture.pool, "[dynamic]\n%s\n", lines));
    fixture_wait(1000);
    fixture_fetch();
}

static void assert_true_total(const char *name, const char *instance, int cpu, uint64_t began)
{
    assert_near(fixture_value(name, instance),
                (double)(clock_now() - began) / MILLISECOND * fixture_true_rate(name, cpu), 1e-5);
}

TEST(the_agent_wakes_only_for_counters_that_would_wrap)
{
    static const struct {
        const char *line;
        uint64_t reads_an_hour;
    } cases[] = {{"power/energy-pkg/ 0", 144}, {"amd_l3/event=4/ 0", 6}, {"cycles\nmsr/tsc/", 0}};

    fixture_use("zen4");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_start(pool_printf(&fixture.pool, "[dynamic]\n%s\n", cases[i].line));
        simulated.reads = 0;
        fixture_wait(HOUR_MS + 1000);
        assert_int_equal(simulated.reads, cases[i].reads_an_hour);
        collector_pause(fixture.collector, true);
        fixture_wait(HOUR_MS);
        assert_true(collector_due(fixture.collector) == NEVER);
        collector_pause(fixture.collector, false);
        fixture_wait(1000);
        assert_int_equal(collector_due(fixture.collector) == NEVER, !cases[i].reads_an_hour);
    }
}

/* A thousand times the usual rate, up to the top of 48 bits. */
static uint64_t saturate(const struct encoding *encoding, uint64_t count)
{
    (void)encoding;
    return (uint64_t)fmin(1000 * (double)count, 0x1p48 - 1);
}

TEST(a_memory_controllers_counter_is_reopened_before_it_saturates)
{
    uint64_t began = clock_now();

    fixture_use("zen4");
    simulated.distort = saturate;
    fixture_start("[dynamic]\namd_umc_0/event=0xa,name=cas/\n");
    fixture_wait(UINT64_C(30) * 24 * HOUR_MS);
    fixture_fetch();
    assert_true(fixture_value("cas", "cpu0") > 0x1p50);
    assert_near(fixture_value("cas", "cpu0"),
                (double)(clock_now() - began) / MILLISECOND * 1000 * fixture_true_rate("cas", 0),
                1e-9);
}

static uint64_t stay_at_zero(const struct encoding *encoding, uint64_t count)
{
    (void)encoding, (void)count;
    return 0;
}

TEST(only_an_event_that_may_be_dead_needs_to_advance)
{
    fixture_use("zen4");
    simulated.distort = stay_at_zero;
    fixture_start("[dynamic]\nmsr.aperf\nmsr.tsc\nmajor-faults\n");
    assert_true(isnan(fixture_rate("msr.aperf", "cpu0")));
    assert_string_equal(fixture_state("msr.aperf"), "dead");
    assert_near(fixture_rate("msr.tsc", "cpu0"), 0, 0);
    assert_near(fixture_rate("major_faults", "cpu0"), 0, 0);
    simulated.distort = NULL;
    assert_near(fixture_rate("msr.aperf", "cpu0"), fixture_true_rate("msr.aperf", 0), 1e-9);
}

TEST(amds_energy_is_counted_once_a_package_whatever_the_cpumask_lists)
{
    fixture_use("zen4");
    fixture_write(PMUS "power/cpumask", "0,2,4,6");
    fixture_start("[dynamic]\npower.energy-pkg\n");
    assert_string_equal(fixture_instances("power.energy_pkg"), "cpu0 cpu4");
}

TEST(a_hypervisors_pmu_without_a_cpumask_is_counted_once)
{
    fixture_use("power9");
    fixture_write(PMUS "hv_24x7/cpumask", NULL);
    simulated.free_types |= 1 << HV_24X7;
    fixture_start("[dynamic]\nhv_24x7.PM_PB_CYC chip:1\n");
    assert_string_equal(fixture_instances(CHIP_1), "cpu0");
    fixture_hotplug(0, false, "1-15", true);
    fixture_wait(200);
    assert_near(fixture_rate(CHIP_1, "cpu0"), fixture_true_rate(CHIP_1, 1), 1e-9);
}

/* Chip 0 leaps by too little to show. */
static uint64_t migrate(const struct encoding *encoding, uint64_t count)
{
    return count + ((encoding->config[0] >> 16 & 0xffff) == 1 ? leap : leap ? 1 << 30 : 0);
}

TEST(a_leap_or_a_fall_of_one_member_spoils_no_total_of_its_group)
{
    static const uint64_t leaps[] = {UINT64_C(1) << 44, -(UINT64_C(1) << 44)};

    simulated.distort = migrate;
    for (size_t i = 0; i < COUNT_OF(leaps); i++) {
        uint64_t began = clock_now();

        leap = 0;
        start_power("hv_24x7.PM_PB_CYC chip:0-1");
        leap = leaps[i];
        fixture_wait(10000);
        fixture_fetch();
        assert_true(isnan(fixture_value("hv_24x7.PM_PB_CYC_chip_0", "cpu0")));
        assert_string_equal(fixture_state(CHIP_1), "failing");
        fixture_wait(1000);
        fixture_fetch();
        assert_true_total("hv_24x7.PM_PB_CYC_chip_0", "cpu0", 0, began);
        assert_true_total(CHIP_1, "cpu0", 0, began);
    }
}

static uint64_t sum_over_a_large_machine(const struct encoding *encoding, uint64_t count)
{
    (void)encoding;
    return count * 1000000;
}

TEST(a_counter_that_is_always_that_fast_is_no_leap)
{
    simulated.distort = sum_over_a_large_machine;
    start_power("hv_gpci/request=1/");
    fixture_wait(1000);
    for (int fetch = 0; fetch < 3; fetch++)
        assert_near(fixture_rate(GPCI, "cpu0"), 1e6 * fixture_true_rate(GPCI, 0), 1e-6);
}

TEST(calls_that_fail_as_a_raw_zero_give_no_value_however_long_they_last)
{
    for (int minutes = 0; minutes <= 3; minutes += 3) {
        uint64_t began = clock_now();

        start_power("hv_gpci/request=1/");
        simulated.reads_backwards = true;
        for (int fetch = 0; fetch <= minutes; fetch++) {
            fixture_wait(40000);
            fixture_fetch();
            assert_true(isnan(fixture_value(GPCI, "cpu0")));
            assert_string_equal(fixture_state(GPCI), "failing");
        }
        simulated.reads_backwards = false;
        fixture_rate(GPCI, "cpu0");
        assert_true_total(GPCI, "cpu0", 0, began);
    }
}

static unsigned gone_vcpus;

static bool vcpu_is_gone(const struct encoding *encoding)
{
    return gone_vcpus >> (encoding->config[0] >> 16 & 0xffff) & 1;
}

TEST(members_that_die_and_return_in_any_order_silence_only_themselves)
{
    simulated.is_gone = vcpu_is_gone;
    start_power("hv_24x7.VCPU_INST domain:3 lpar:1 vcpu:0-3");
    for (int round = 0; round < 60; round++) {
        collector_pause(fixture.collector, random_below(3) == 0);
        fixture_wait(100);
        gone_vcpus = (unsigned)random_below(16);
        collector_pause(fixture.collector, false);
        for (int fetch = 0; fetch < 4; fetch++) {
            fixture_wait(30000);
            fixture_fetch();
        }
        for (int vcpu = 0; vcpu < 4; vcpu++) {
            const char *name =
                pool_printf(&fixture.pool, "hv_24x7.VCPU_INST_domain_3_vcpu_%d_lpar_1", vcpu);

            assert_string_equal(fixture_state(name),
                                gone_vcpus >> vcpu & 1 ? "failing" : "counting");
        }
        assert_in_range(simulated.open_now, 4, 10);
    }
}

TEST(a_gap_is_not_estimated_from_a_moment)
{
    const struct rotation rotation = {.stall_limit_ns = 150 * MILLISECOND, .competing_groups = 2};
    struct counter counter = {.details = &(struct counter_details){.error = 0}};

    counter_add(&counter, 0, (struct interval){5 * SECOND, 0}, &rotation);
    counter_add(&counter, 900, (struct interval){100, 100}, &rotation);
    assert_int_equal(counter.state, TOTAL_STALLED);
    for (int i = 0; i < 10; i++)
        counter_add(&counter, 10 * MILLISECOND,
                    (struct interval){10 * MILLISECOND, 10 * MILLISECOND}, &rotation);
    assert_int_equal(counter.state, TOTAL_CURRENT);
    assert_near((double)counter.total, 5100.0 * MILLISECOND, 1e-4);
}

TEST(a_total_goes_on_from_zero_where_it_would_turn_negative)
{
    fixture_use("sparse");
    fixture_start("[dynamic]\nr1\n");
    fixture_fetch();
    fixture_series("r1")->values.at[0].terms->counter->total = INT64_MAX;
    fixture_wait(1000);
    fixture_fetch();
    assert_near(fixture_value("r1", "cpu0"), 1000 * fixture_true_rate("r1", 0) - 1, 0);
}

TEST(the_watchdog_is_blamed_only_where_it_could_be)
{
    char reason[PROBLEM_TEXT_MAX];

    fixture_use("skylake-sp");
    simulated_pin(0, 4);
    fixture_start("[dynamic]\nr1\nuncore_imc_0.cas_count_read\n");
    fixture_rate("r1", "cpu0");
    health_explain(fixture.collector, fixture_series("r1"), reason, sizeof(reason));
    assert_contains(reason, "nmi_watchdog");
    health_explain(fixture.collector, fixture_series("uncore_imc_0.cas_count_read"), reason,
                   sizeof(reason));
    assert_string_equal(reason, "it is not running on cpu0, where a pinned perf user holds a "
                                "counter that it needs; stop that user");
}

TEST(a_core_type_joins_once_it_has_a_cpu)
{
    fixture_use("alder-lake");
    fixture_write(PMUS "cpu_atom/cpus", "");
    fixture_write("sys/devices/system/cpu/online", "0-3");
    fixture_start("[dynamic]\ninstructions\ncpu/event=0xc4/\n");
    assert_string_equal(fixture_names(), "instructions cpu.event_0xc4");
    fixture_write(PMUS "cpu_atom/cpus", "4");
    fixture_hotplug(4, true, "0-4", true);
    fixture_wait(200);
    assert_string_equal(fixture_instances("instructions"), "cpu0 cpu1 cpu2 cpu3 cpu4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_agent_wakes_only_for_counters_that_would_wrap),
        FIXTURE_TEST(a_memory_controllers_counter_is_reopened_before_it_saturates),
        FIXTURE_TEST(only_an_event_that_may_be_dead_needs_to_advance),
        FIXTURE_TEST(amds_energy_is_counted_once_a_package_whatever_the_cpumask_lists),
        FIXTURE_TEST(a_hypervisors_pmu_without_a_cpumask_is_counted_once),
        FIXTURE_TEST(a_leap_or_a_fall_of_one_member_spoils_no_total_of_its_group),
        FIXTURE_TEST(a_counter_that_is_always_that_fast_is_no_leap),
        FIXTURE_TEST(calls_that_fail_as_a_raw_zero_give_no_value_however_long_they_last),
        FIXTURE_TEST(members_that_die_and_return_in_any_order_silence_only_themselves),
        FIXTURE_TEST(a_gap_is_not_estimated_from_a_moment),
        FIXTURE_TEST(a_total_goes_on_from_zero_where_it_would_turn_negative),
        FIXTURE_TEST(the_watchdog_is_blamed_only_where_it_could_be),
        FIXTURE_TEST(a_core_type_joins_once_it_has_a_cpu),
    };

    return cmocka_run_group_tests_name("hardware", tests, NULL, NULL);
}
