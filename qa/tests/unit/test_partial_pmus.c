/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Machines that cannot count everything: dead events, few counters, and no slots counter. */
#include "unit/fixture.h"

#include <errno.h>

#include "collector/value.h"

#define VM "sapphire-rapids-vm"
#define DEFAULT_LINES "[bundles]\nipc\natop\nbranch\ntopdown spare\n"

enum {
    BRANCH_MISSES = 0xc5,
    FIRST_IMC_TYPE = 20
};

static uint64_t dead_code;

static bool is_filtered(const struct encoding *encoding, int cpu)
{
    (void)cpu;
    return encoding->config[0] == dead_code;
}

static void start_with_dead(const char *machine, uint64_t code, const char *config)
{
    fixture_use(machine);
    dead_code = code;
    simulated.stands_still = is_filtered;
    fixture_start(config);
    fixture_wait(1000);
    fixture_fetch();
}

static const char *reason_of(const char *name)
{
    char *text = pool_alloc(&fixture.pool, PROBLEM_TEXT_MAX, 1);

    health_explain(fixture.collector, fixture_series(name), text, PROBLEM_TEXT_MAX);
    return text;
}

static bool is_served(const char *name)
{
    const struct series *series = fixture_series(name);

    return value_has_count(series->values.at, false) ||
           value_is_served_anyway(series, series->values.at, false);
}

TEST(a_dead_event_never_has_a_value_and_then_has_a_reason)
{
    fixture_use(VM);
    dead_code = BRANCH_MISSES;
    simulated.stands_still = is_filtered;
    fixture_start("[bundles]\nos\n");
    fixture_reload("[bundles]\nbranch\n");
    for (int step = 0; step < 30; step++) {
        fixture_wait(10);
        fixture_fetch();
        assert_true(isnan(fixture_value("bundle.branch.misses", "cpu3")));
        assert_true(isnan(fixture_value("bundle.branch.total.misses", NULL)));
        assert_true(fixture_value("bundle.branch.branches", "cpu3") > 0);
        if (!step)
            assert_string_equal(fixture_state("bundle.branch.misses"), "opening");
    }
    assert_string_equal(fixture_state("bundle.branch.misses"), "dead");
    assert_string_equal(fixture_state("ratio.branch.mpki"), "dead");
    assert_contains(reason_of("ratio.branch.mpki"), "cpu.branch_misses has never advanced");
    assert_contains(reason_of("ratio.branch.mpki"), "hypervisor");
}

TEST(stocks_metrics_keep_the_zeros_of_a_counter_that_a_bundle_shares)
{
    start_with_dead(VM, 0xc0,
                    "[bundles]\nipc\natop\n[dynamic]\ncpu/event=0xc0,name=mine/\n"
                    "[twice:derived]\nmine 2\n");
    assert_ptr_equal(fixture_series("mine")->values.at->terms->counter,
                     fixture_series("bundle.ipc.instructions")->values.at->terms->counter);
    assert_true(is_served("mine"));
    assert_true(is_served("derived.twice"));
    assert_string_equal(fixture_state("mine"), "counting");
    assert_contains(reason_of("mine"), "never advanced");
    assert_false(is_served("bundle.ipc.instructions"));
    assert_false(is_served("INSTRUCTIONS_RETIRED"));
}

static bool is_idle_but_for_cpu5(const struct encoding *encoding, int cpu)
{
    (void)encoding;
    return cpu != 5;
}

TEST(an_idle_cpus_zeros_stay_zeros)
{
    fixture_use(VM);
    simulated.stands_still = is_idle_but_for_cpu5;
    fixture_start("[bundles]\nbranch\n");
    assert_near(fixture_rate("bundle.branch.misses", "cpu0"), 0, 0);
    fixture_reload("[bundles]\nipc\nbranch\n");
    assert_near(fixture_rate("bundle.branch.misses", "cpu7"), 0, 0);
    assert_string_equal(fixture_state("bundle.branch.misses"), "counting");
}

static void fetch_after(uint64_t milliseconds)
{
    simulated_change_rates();
    fixture_wait(milliseconds);
    fixture_fetch();
}

TEST(an_event_that_stops_has_no_value_until_it_goes_on)
{
    double before;

    start_with_dead(VM, UINT64_MAX, "[bundles]\nbranch\n[dynamic]\ncpu/event=0xc5,name=mine/\n");
    before = fixture_value("bundle.branch.misses", "cpu3");
    dead_code = BRANCH_MISSES;
    fetch_after(1000);
    assert_true(isnan(fixture_value("bundle.branch.misses", "cpu3")));
    assert_true(isnan(fixture_value("bundle.branch.total.misses", NULL)));
    assert_string_equal(fixture_state("bundle.branch.branches"), "counting");
    assert_contains(reason_of("ratio.branch.mpki"), "has stopped advancing");
    assert_true(is_served("mine"));
    assert_contains(reason_of("mine"), "rate of 0 is false");

    fixture_reload("[bundles]\nipc\nbranch\n");
    fetch_after(10);
    assert_string_equal(fixture_state("bundle.branch.misses"), "dead");
    dead_code = UINT64_MAX;
    fetch_after(10);
    assert_true(fixture_value("bundle.branch.misses", "cpu3") > before);
}

TEST(neither_idle_cpus_nor_a_short_standstill_make_an_event_dead)
{
    start_with_dead(VM, UINT64_MAX, "[bundles]\nbranch\n");
    dead_code = BRANCH_MISSES;
    for (int step = 0; step < 9; step++) {
        fetch_after(100);
        assert_true(is_served("bundle.branch.misses"));
    }
    simulated.stands_still = is_idle_but_for_cpu5;
    fetch_after(60000);
    assert_near(fixture_rate("bundle.branch.misses", "cpu0"), 0, 0);

    /* A client that asks for an idle CPU alone learns nothing of the others. */
    for (int step = 0; step < 3; step++) {
        fixture_wait(2000);
        monitor_want(&fixture.collector->monitor,
                     fixture_series("bundle.branch.misses")->values.at->terms->counter->group);
        collector_read(fixture.collector);
        assert_true(is_served("bundle.branch.misses"));
    }
}

TEST(what_can_truly_stand_still_keeps_its_rate_of_zero)
{
    start_with_dead(VM, UINT64_MAX, "[agent]\ncpus = 3\n[bundles]\nbranch\n");
    dead_code = BRANCH_MISSES;
    fetch_after(5000);
    assert_string_equal(fixture_state("bundle.branch.misses"), "counting");

    start_with_dead(VM, UINT64_MAX, "[metrics]\nrare = rb1 / cycles\n");
    dead_code = 0xb1;
    fetch_after(5000);
    assert_string_equal(fixture_state("metric.rare"), "counting");
}

static bool is_any(const struct encoding *encoding, int cpu)
{
    (void)encoding;
    return cpu >= 0;
}

TEST(aperf_cannot_stand_still_though_memory_and_energy_can)
{
    start_with_dead("sapphire-rapids", UINT64_MAX, "[bundles]\nfrequency\nmemory\npower\n");
    simulated.stands_still = is_any;
    fetch_after(5000);
    assert_true(isnan(fixture_value("bundle.frequency.actual_cycles", "cpu0")));
    assert_contains(reason_of("ratio.frequency.ghz"), "has stopped advancing");
    assert_near(fixture_rate("bundle.memory.total.read", NULL), 0, 0);
    assert_near(fixture_rate("bundle.power.package", "socket0"), 0, 0);
}

TEST(on_bare_metal_only_an_event_that_cannot_stay_at_zero_is_dead)
{
    start_with_dead("sapphire-rapids", 0xb1, "[metrics]\nrare = rb1 / cycles\n");
    assert_string_equal(fixture_state("metric.rare"), "counting");
    start_with_dead(VM, 0xb1, "[metrics]\nrare = rb1 / cycles\n");
    assert_string_equal(fixture_state("metric.rare"), "dead");
    start_with_dead("neoverse", 0x37, "[metrics]\nllc = ll_cache_miss_rd / cycles\n");
    assert_string_equal(fixture_state("metric.llc"), "dead");
    start_with_dead("neoverse", 0x37, "[bundles]\ncache\n");
    assert_string_equal(fixture_state("bundle.cache.llc_misses"), "dead");
    start_with_dead("zen4", 0x1000060a0, "[bundles]\ntopdown\n");
    assert_near(fixture_value("bundle.topdown.smt_contention", "cpu0"), 0, 0);
    start_with_dead("zen4", 6, "[bundles]\nos\n");
    assert_near(fixture_value("bundle.os.major_faults", "cpu0"), 0, 0);
    simulated.topdown = true;
    start_with_dead("sapphire-rapids", 0x8400, "[bundles]\ntopdown\n");
    assert_near(fixture_value("bundle.topdown.heavy_operations", "cpu0"), 0, 0);
}

static bool is_an_empty_channel(const struct encoding *encoding, int cpu)
{
    (void)cpu;
    return encoding->type == FIRST_IMC_TYPE + 1;
}

static bool is_in_second_package(const struct encoding *encoding, int cpu)
{
    (void)encoding;
    return cpu >= 4;
}

TEST(an_empty_memory_channel_is_zero_and_a_package_that_never_moves_is_dead)
{
    fixture_use("sapphire-rapids");
    simulated.stands_still = is_an_empty_channel;
    fixture_start("[bundles]\nmemory\n");
    assert_near(fixture_rate("bundle.memory.read", "iMC1/1"), 0, 0);
    assert_true(fixture_rate("bundle.memory.total.read", NULL) > 0);

    simulated.stands_still = is_in_second_package;
    fixture_start("[bundles]\nmemory\npcie\n");
    fixture_wait(1000);
    assert_true(fixture_rate("bundle.memory.read", "iMC0/1") > 0);
    assert_true(isnan(fixture_value("bundle.memory.read", "iMC1/1")));
    assert_true(isnan(fixture_value("bundle.memory.total.read", NULL)));
    assert_contains(reason_of("bundle.memory.read"), "never advanced in the package of cpu4");
    assert_near(fixture_value("bundle.pcie.device_read", "IIO1/0"), 0, 0);

    fixture_use("power9-baremetal");
    fixture_start("[bundles]\nmemory\n");
    assert_true(fixture_rate("bundle.memory.read", "chip0") > 0);
    assert_true(isnan(fixture_value("bundle.memory.read", "chip8")));
}

/* The general counters, and a fixed one for instructions, cycles and reference cycles. */
static uint64_t intel_counters(const struct encoding *encoding)
{
    uint64_t general = (UINT64_C(1) << simulated.counters) - 1;

    switch (encoding->config[0]) {
    case 0xc0:
        return general | UINT64_C(1) << 32;
    case 0:
    case 0x3c:
        return general | UINT64_C(1) << 33;
    case 0x300:
        return UINT64_C(1) << 34;
    default:
        return general;
    }
}

static void start_vm(unsigned counters, bool watchdog, const char *config)
{
    simulated.counters = counters;
    simulated.watchdog = watchdog;
    simulated.topdown = true;
    fixture_start(config);
    fixture_wait(1000);
    fixture_fetch();
}

TEST(the_default_line_counts_topdown_in_a_vm_only_where_nothing_takes_turns)
{
    fixture_use(VM);
    simulated.mask = intel_counters;
    for (unsigned counters = 4; counters <= 8; counters++) {
        for (unsigned watchdog = 0; watchdog <= 1; watchdog++) {
            bool fits = counters - watchdog >= 7;

            start_vm(counters, watchdog, DEFAULT_LINES);
            assert_int_equal(fixture_series("bundle.topdown.slots") != NULL, fits);
            assert_string_equal(fixture_state("bundle.branch.misses"), "counting");
            assert_contains(collector_lacks(fixture.collector),
                            pool_printf(&fixture.pool, "a VM with %u general", counters));
            assert_int_equal(!strstr(collector_lacks(fixture.collector), "add the line"), fits);
        }
    }
}

TEST(a_spare_line_gets_what_the_lines_above_it_leave)
{
    fixture_use(VM);
    simulated.mask = intel_counters;
    for (unsigned counters = 2; counters <= 8; counters++) {
        start_vm(counters, false, DEFAULT_LINES "cache instructions llc_misses spare\n");
        /* The branch bundle takes 2, and topdown 5. */
        assert_int_equal(fixture_series("bundle.cache.llc_misses") != NULL,
                         counters != 2 && counters != 7);
        assert_int_equal(fixture_series("ratio.cache.llc_mpki") != NULL,
                         counters != 2 && counters != 7);
        assert_null(fixture_series("bundle.cache.l2_misses"));
        assert_string_equal(fixture_state("bundle.branch.misses"), "counting");
        assert_null(strstr(fixture_problems(), "error "));
    }
}

TEST(a_plain_line_takes_precedence_over_a_spare_one_or_one_that_names_outputs)
{
    fixture_use(VM);
    start_vm(8, false, "[bundles]\ncache llc_misses\ncache l2_misses spare\ncache\n");
    assert_true(fixture_rate("bundle.cache.l1d_misses", "cpu0") > 0);
}

TEST(the_line_that_is_advised_works_and_ends_the_advice)
{
    fixture_use(VM);
    start_vm(4, true, DEFAULT_LINES);
    assert_contains(fixture_problems(), "lines leave 1; add the line \"topdown\"");
    fixture_reload(DEFAULT_LINES "topdown\n");
    assert_true(fixture_rate("bundle.topdown.slots", "cpu0") > 0);
    assert_null(strstr(fixture_problems(), "add "));
    assert_null(strstr(collector_lacks(fixture.collector), "add "));
}

static int refuse_slots(const struct open_request *request, size_t group_size)
{
    (void)group_size;
    return request->encoding->config[0] == INTEL_SLOTS ? EINVAL : 0;
}

TEST(a_slots_counter_that_is_listed_but_refused_is_not_used)
{
    fixture_use("sapphire-rapids");
    fixture_write("sys/devices/system/cpu/modalias",
                  "cpu:type:x86,ven0000fam0006mod008F:feature:,009F");
    start_vm(8, false, DEFAULT_LINES);
    assert_contains(fixture_groups(0), "topdown_heavy_ops");
    simulated.refuse = refuse_slots;
    start_vm(8, false, DEFAULT_LINES);
    assert_contains(fixture_groups(0), "0xa4");
    assert_contains(collector_lacks(fixture.collector), "no slots counter");
    fixture_reload("[metrics]\nbackend = topdown\\-be\\-bound / slots\n");
    assert_contains(fixture_problems(), "the bundle topdown counts level 1");
}

TEST(no_tables_are_advised_for_metrics_that_need_slots)
{
    fixture_use(VM);
    fixture_start("[metrics]\nTopdownL1\n");
    assert_contains(fixture_problems(), "the bundle topdown counts level 1");
    assert_null(strstr(fixture_problems(), "tables"));
}

TEST(a_whole_machine_lacks_nothing)
{
    static const char *const machines[] = {"sapphire-rapids", "zen4", "power10", "neoverse"};

    for (size_t i = 0; i < COUNT_OF(machines); i++) {
        fixture_use(machines[i]);
        fixture_start(DEFAULT_LINES);
        assert_string_equal(collector_lacks(fixture.collector), "");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_dead_event_never_has_a_value_and_then_has_a_reason),
        FIXTURE_TEST(stocks_metrics_keep_the_zeros_of_a_counter_that_a_bundle_shares),
        FIXTURE_TEST(an_idle_cpus_zeros_stay_zeros),
        FIXTURE_TEST(an_event_that_stops_has_no_value_until_it_goes_on),
        FIXTURE_TEST(neither_idle_cpus_nor_a_short_standstill_make_an_event_dead),
        FIXTURE_TEST(what_can_truly_stand_still_keeps_its_rate_of_zero),
        FIXTURE_TEST(aperf_cannot_stand_still_though_memory_and_energy_can),
        FIXTURE_TEST(on_bare_metal_only_an_event_that_cannot_stay_at_zero_is_dead),
        FIXTURE_TEST(an_empty_memory_channel_is_zero_and_a_package_that_never_moves_is_dead),
        FIXTURE_TEST(the_default_line_counts_topdown_in_a_vm_only_where_nothing_takes_turns),
        FIXTURE_TEST(a_spare_line_gets_what_the_lines_above_it_leave),
        FIXTURE_TEST(a_plain_line_takes_precedence_over_a_spare_one_or_one_that_names_outputs),
        FIXTURE_TEST(the_line_that_is_advised_works_and_ends_the_advice),
        FIXTURE_TEST(a_slots_counter_that_is_listed_but_refused_is_not_used),
        FIXTURE_TEST(no_tables_are_advised_for_metrics_that_need_slots),
        FIXTURE_TEST(a_whole_machine_lacks_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
