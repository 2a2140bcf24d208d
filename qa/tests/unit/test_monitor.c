/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Totals over time: multiplexing, starvation, hotplug, pauses, reloads and slow kernels. */
#include "unit/fixture.h"

#define FOUR "[dynamic]\nr1\nr2\nr3\nr4\n"
#define SIX FOUR "r5\nr6\n"

enum {
    HV_24X7 = 11,
    HV_GPCI = 12
};

static void assert_true_rates(int events, int cpu)
{
    for (int i = 1; i <= events; i++) {
        const char *name = pool_printf(&fixture.pool, "r%d", i);

        assert_near(fixture_rate(name, pool_printf(&fixture.pool, "cpu%d", cpu)),
                    fixture_true_rate(name, cpu), 0.001);
    }
}

static const struct rotation rotation = {.stall_limit_ns = 1000, .competing_groups = 1};

TEST(scaling_keeps_what_was_measured_exact)
{
    struct counter counter = {.total = UINT64_C(1) << 62,
                              .details = &(struct counter_details){.error = 0}};

    counter_add(&counter, 1, (struct interval){100, 100}, &rotation);
    assert_int_equal(counter.total, (UINT64_C(1) << 62) + 1);
    for (int i = 0; i < 1000; i++)
        counter_add(&counter, 1, (struct interval){3, 2}, &rotation);
    assert_int_equal(counter.total, (UINT64_C(1) << 62) + 1 + 1500);
    counter_add(&counter, UINT64_C(3) << 62, (struct interval){1, 1}, &rotation);
    assert_true(counter_real_total(&counter) >= 0x1p64);
}

TEST(a_counter_that_has_not_run_has_no_value_and_no_spike)
{
    struct counter counter = {.details = &(struct counter_details){.error = 0}};

    counter_add(&counter, 0, (struct interval){50, 0}, &rotation);
    assert_int_equal(counter.state, TOTAL_NONE);
    counter_add(&counter, 100, (struct interval){50, 50}, &rotation);
    assert_int_equal(counter.state, TOTAL_CURRENT);
    assert_int_equal(counter.total, 200);
    counter_add(&counter, 0, (struct interval){1001, 0}, &rotation);
    assert_int_equal(counter.state, TOTAL_STALLED);
}

TEST(rotating_groups_are_scaled_to_their_true_rates)
{
    fixture_use("sparse");
    fixture_start(SIX);
    assert_string_equal(fixture_groups(8), "r1 r4 | r2 r5 | r3 r6");
    assert_true_rates(6, 8);
    assert_string_equal(fixture_state("r1"), "multiplexed");
}

TEST(a_group_that_starves_at_the_start_is_split_before_the_first_fetch)
{
    fixture_use("sparse");
    simulated_pin(1, 1);
    fixture_start(FOUR);
    assert_string_equal(fixture_groups(0), "r1 r2 r3 r4");
    assert_string_equal(fixture_groups(1), "r1 | r2 | r3 | r4");
    assert_true_rates(4, 1);
}

TEST(a_group_that_starves_later_is_split_and_merged_again_without_a_step)
{
    double before;

    fixture_use("sparse");
    fixture_start(FOUR);
    fixture_wait(1000);
    fixture_fetch();
    before = fixture_value("r4", "cpu0");
    simulated_pin(0, 3);
    fixture_wait(5000);
    fixture_fetch();
    assert_true(isnan(fixture_value("r4", "cpu0")));
    assert_string_equal(fixture_state("r4"), "starved");
    fixture_wait(1000);
    fixture_fetch();
    assert_string_equal(fixture_groups(0), "r1 | r2 | r3 | r4");
    assert_near(fixture_value("r4", "cpu0") - before, 6000 * fixture_true_rate("r4", 0), 0.001);
    simulated_pin(0, 0);
    assert_true_rates(4, 0);
    assert_string_equal(fixture_groups(0), "r1 r2 r3 r4");
    assert_string_equal(fixture_state("r4"), "counting");
}

TEST(a_stall_late_in_an_interval_is_cured_before_the_next_fetch)
{
    fixture_use("sparse");
    fixture_start(FOUR);
    fixture_wait(59000);
    simulated_pin(0, 1);
    fixture_wait(1000);
    fixture_fetch();
    fixture_wait(60000);
    fixture_fetch();
    assert_near(fixture_value("r1", "cpu0"), 120000 * fixture_true_rate("r1", 0), 0.002);
}

TEST(a_starved_explicit_group_stays_whole_and_says_so)
{
    fixture_use("sparse");
    simulated_pin(0, 1);
    fixture_start("[dynamic]\n{r1,r2,r3,r4}\n");
    fixture_wait(1000);
    fixture_fetch();
    assert_string_equal(fixture_groups(0), "r1 r2 r3 r4");
    assert_string_equal(fixture_state("r1"), "starved");
    assert_true(isnan(fixture_value("r1", "cpu0")));
    assert_true(fixture_value("r1", "cpu1") > 0);
}

TEST(nothing_is_due_while_nobody_fetches)
{
    fixture_use("sparse");
    simulated_pin(0, 1);
    fixture_start(FOUR "{r5,r6,r7,r8}\ncs\n");
    fixture_fetch();
    fixture_wait(2000);
    assert_true(collector_step(fixture.collector) == NEVER);
}

TEST(a_cpu_that_leaves_and_returns_keeps_every_count)
{
    uint64_t began = clock_now();
    double rate;

    fixture_use("sparse");
    fixture_start("[dynamic]\nr1\nr2\n[bundles]\nos\n");
    rate = fixture_rate("bundle.os.total.page_faults", NULL);
    fixture_wait(3000 - (clock_now() - began) / MILLISECOND);
    fixture_hotplug(2, false, "0-1,3,8-11", true);
    fixture_wait(1000);
    fixture_fetch();
    assert_string_equal(fixture_instances("r2"), "cpu0 cpu1 cpu3 cpu8 cpu9 cpu10 cpu11");
    assert_near(fixture_value("bundle.os.total.page_faults", NULL), 4000 * rate - 1000 * 3002,
                1e-6);
    fixture_hotplug(2, true, "0-3,8-11", true);
    fixture_wait(1000);
    fixture_fetch();
    assert_near(fixture_value("r2", "cpu2"), 4000 * fixture_true_rate("r2", 2), 1e-6);
}

TEST(a_cpu_that_first_appears_is_counted)
{
    fixture_use("sparse");
    fixture_start("[dynamic]\nr1\nr2 5\n");
    assert_string_equal(fixture_state("r2"), "offline");
    fixture_hotplug(5, true, "0-3,5,8-11", true);
    fixture_wait(200);
    assert_true_rates(2, 5);
    assert_string_equal(fixture_problems(), "");
}

TEST(hotplug_that_was_not_announced_is_found_by_the_read)
{
    static const char *const configs[] = {"[dynamic]\nr1\n", "[dynamic]\nr1\nr2\n"};

    fixture_use("sparse");
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        fixture_start(configs[i]);
        fixture_wait(1000);
        fixture_fetch();
        fixture_hotplug(2, false, "0-1,3,8-11", false);
        fixture_hotplug(2, true, "0-3,8-11", false);
        fixture_wait(1000);
        fixture_fetch();
        assert_true(isnan(fixture_value("r1", "cpu2")));
        assert_true_rates(1, 2);
    }
}

TEST(an_uncore_event_keeps_its_instance_when_it_migrates)
{
    fixture_use("zen4");
    fixture_start("[dynamic]\namd_l3/event=4,name=l3/\namd_df/event=7,name=df/ node\n");
    fixture_write("sys/bus/event_source/devices/amd_l3/cpumask", "0,2,5,6");
    fixture_write("sys/bus/event_source/devices/amd_df/cpumask", "0,5");
    fixture_hotplug(4, false, "0-3,5-7", true);
    fixture_wait(200);
    assert_string_equal(fixture_instances("l3"), "cpu0 cpu2 cpu4 cpu6");
    assert_string_equal(fixture_instances("df"), "cpu0 cpu4");
    assert_near(fixture_rate("l3", "cpu4"), fixture_true_rate("l3", 5), 1e-6);

    fixture_write("sys/bus/event_source/devices/amd_l3/cpumask", "0,2,6");
    fixture_write("sys/bus/event_source/devices/amd_df/cpumask", "0,6");
    fixture_hotplug(5, false, "0-3,6-7", true);
    fixture_wait(200);
    fixture_write("sys/bus/event_source/devices/amd_l3/cpumask", "0,2,7");
    fixture_hotplug(6, false, "0-3,7", true);
    fixture_wait(200);
    assert_string_equal(fixture_instances("l3"), "cpu0 cpu2 cpu6");
}

TEST(a_failed_read_is_no_value_and_loses_nothing)
{
    const char *name = "hv_24x7.PM_PB_CYC_chip_1";

    fixture_use("power9");
    simulated.free_types |= 1 << HV_24X7;
    fixture_start("[dynamic]\nhv_24x7.PM_PB_CYC chip:1\n");
    simulated.read_error = EIO;
    fixture_wait(2000);
    fixture_fetch();
    assert_true(isnan(fixture_value(name, "cpu0")));
    assert_string_equal(fixture_state(name), "failing");
    simulated.read_error = 0;
    fixture_wait(1000);
    fixture_fetch();
    assert_near(fixture_value(name, "cpu0"), 3000 * fixture_true_rate(name, 0), 1e-9);
}

TEST(a_pause_frees_the_counters_and_adds_nothing)
{
    uint64_t began = clock_now();

    fixture_use("sparse");
    fixture_start(FOUR);
    fixture_wait(1000 - (clock_now() - began) / MILLISECOND);
    collector_pause(fixture.collector, true);
    fixture_wait(1000);
    fixture_reload(SIX);
    fixture_wait(1000);
    assert_int_equal(simulated.enabled_now, 0);
    assert_int_equal(collector_active(fixture.collector), 0);
    assert_string_equal(fixture_state("r1"), "paused");
    collector_pause(fixture.collector, false);
    fixture_wait(1000);
    fixture_fetch();
    assert_near(fixture_value("r1", "cpu0"), 2000 * fixture_true_rate("r1", 0), 0.001);
    assert_int_equal(collector_active(fixture.collector), 6 * 8);
}

TEST(a_reload_touches_only_the_groups_that_change)
{
    fixture_use("sparse");
    fixture_start("[dynamic]\ncs\nfaults\n");
    simulated.opens = 0;
    fixture_reload("[dynamic]\ncs\nfaults\nmsr.tsc 3\n");
    assert_int_equal(simulated.opens, 1);
}

/* Whatever happens, a total that is there has neither fallen nor outrun its true rate. */
TEST(totals_stay_true_through_random_changes)
{
    static const char *const lines[] = {"r2\n",      "r3\n", "r4\n",    "r5 0-2\n",
                                        "{r6,r7}\n", "cs\n", "faults\n"};
    uint64_t seen_at = clock_now();
    double last = 0;
    bool online = true, paused = false;
    int values = 0;

    fixture_use("sparse");
    fixture_start("[dynamic]\nr1\n");
    for (int step = 0; step < 1500; step++) {
        const char *config = "[dynamic]\n";
        double value;

        for (size_t i = 0; i < COUNT_OF(lines); i++)
            config = pool_printf(&fixture.pool, "%s%s%s", config, random_below(2) ? lines[i] : "",
                                 i == 2 ? "r1\n" : "");
        switch (random_below(12)) {
        case 0:
            fixture_reload(config);
            break;
        case 1:
            online = !online;
            fixture_hotplug(1, online, online ? "0-3,8-11" : "0,2-3,8-11", true);
            break;
        case 2:
            simulated_pin(1, (unsigned)random_below(4));
            break;
        case 3:
            collector_pause(fixture.collector, paused = !paused && random_below(2));
            break;
        default:
            fixture_wait(random_below(400));
        }
        fixture_fetch();
        if (isnan(value = fixture_value("r1", "cpu1")))
            continue;
        assert_true(value >= last);
        /* A total may lag by the wait for a turn. */
        assert_true(value - last <= ((double)(clock_now() - seen_at) / MILLISECOND + 300) *
                                        fixture_true_rate("r1", 1));
        if (value > last)
            seen_at = clock_now();
        last = value;
        values++;
    }
    assert_true(values > 500);
}

TEST(slow_calls_never_hold_the_agent_for_long)
{
    uint64_t began;
    double first, last;

    fixture_use("power9");
    simulated.free_types |= 1 << HV_GPCI;
    simulated.open_ns = 2 * MILLISECOND;
    began = clock_now();
    fixture_start("[dynamic]\nhv_gpci/request=1,partition_id=?/ partition_id:0-4095\n");
    for (uint64_t next = 0; next != NEVER; next = collector_step(fixture.collector)) {
        assert_in_range(clock_now() - began, 0, 2500 * MILLISECOND);
        began = clock_now();
    }
    simulated.read_ns = 50 * MILLISECOND;
    began = clock_now();
    fixture_fetch();
    assert_in_range(clock_now() - began, 0, 2500 * MILLISECOND);
    first = fixture_value("hv_gpci.request_1_partition_id_0", "cpu0");
    last = fixture_value("hv_gpci.request_1_partition_id_4095", "cpu0");
    assert_true(first > 0 && isnan(last));
    fixture_fetch();
    assert_true(fixture_value("hv_gpci.request_1_partition_id_4095", "cpu0") > 0);
}

static int refuse_third(const struct open_request *request, size_t group_size)
{
    return group_size == 2 ? EINVAL : request->encoding->config[0] == 6 ? ENOENT : 0;
}

TEST(a_member_that_is_refused_starts_a_new_group)
{
    fixture_use("vm");
    simulated.refuse = refuse_third;
    fixture_start("[dynamic]\ncs\nmajor-faults\nfaults\nmigrations\ncpu-clock\n");
    assert_string_equal(fixture_groups(0), "cs faults | migrations cpu_clock");
    assert_contains(fixture_problems(),
                    "error 3: major_faults: the kernel will not open it on software (ENOENT");
}

static int refuse_for_now(const struct open_request *request, size_t group_size)
{
    (void)request, (void)group_size;
    return ENOMEM;
}

TEST(an_open_that_failed_for_now_is_tried_again)
{
    fixture_use("sparse");
    simulated.refuse = refuse_for_now;
    fixture_start(FOUR);
    assert_string_equal(fixture_state("r1"), "failing");
    simulated.refuse = NULL;
    fixture_fetch();
    fixture_wait(1000);
    assert_string_equal(fixture_groups(0), "r1 r2 r3 r4");
    assert_true_rates(4, 0);
}

TEST(short_of_descriptors_whole_events_are_served_and_the_need_is_stated)
{
    fixture_use("sparse");
    simulated.descriptor_limit = 32 + 3 * 8;
    fixture_start("[dynamic]\ncs\nfaults\nmigrations\ncpu-clock\n");
    assert_string_equal(fixture_names(), "cs faults migrations");
    assert_contains(fixture_problems(), "error 5: cpu_clock: left out: the config needs 64 file "
                                        "descriptors and the limit on open files is 56");
    fixture_reload("[dynamic]\nfaults\ncpu-clock\ncs\n");
    assert_near(fixture_rate("cs", "cpu11"), fixture_true_rate("cs", 11), 1e-9);
    assert_int_equal(simulated.open_now, 3 * 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(scaling_keeps_what_was_measured_exact),
        FIXTURE_TEST(a_counter_that_has_not_run_has_no_value_and_no_spike),
        FIXTURE_TEST(rotating_groups_are_scaled_to_their_true_rates),
        FIXTURE_TEST(a_group_that_starves_at_the_start_is_split_before_the_first_fetch),
        FIXTURE_TEST(a_group_that_starves_later_is_split_and_merged_again_without_a_step),
        FIXTURE_TEST(a_stall_late_in_an_interval_is_cured_before_the_next_fetch),
        FIXTURE_TEST(a_starved_explicit_group_stays_whole_and_says_so),
        FIXTURE_TEST(nothing_is_due_while_nobody_fetches),
        FIXTURE_TEST(a_cpu_that_leaves_and_returns_keeps_every_count),
        FIXTURE_TEST(a_cpu_that_first_appears_is_counted),
        FIXTURE_TEST(hotplug_that_was_not_announced_is_found_by_the_read),
        FIXTURE_TEST(an_uncore_event_keeps_its_instance_when_it_migrates),
        FIXTURE_TEST(a_failed_read_is_no_value_and_loses_nothing),
        FIXTURE_TEST(a_pause_frees_the_counters_and_adds_nothing),
        FIXTURE_TEST(a_reload_touches_only_the_groups_that_change),
        FIXTURE_TEST(totals_stay_true_through_random_changes),
        FIXTURE_TEST(slow_calls_never_hold_the_agent_for_long),
        FIXTURE_TEST(a_member_that_is_refused_starts_a_new_group),
        FIXTURE_TEST(an_open_that_failed_for_now_is_tried_again),
        FIXTURE_TEST(short_of_descriptors_whole_events_are_served_and_the_need_is_stated),
    };

    return cmocka_run_group_tests_name("monitor", tests, NULL, NULL);
}
