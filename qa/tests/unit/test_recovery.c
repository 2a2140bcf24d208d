/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Faults in combination: hotplug during a pause, reads that fail as a group starts, and the like.
 */
#include "unit/fixture.h"

#define FOUR "[dynamic]\nr1\nr2\nr3\nr4\n"
#define CHIP_1 "hv_24x7.PM_PB_CYC_chip_1"

enum {
    HV_24X7 = 11
};

static void start_power(const char *config)
{
    fixture_use("power9");
    simulated.free_types |= 1 << HV_24X7;
    fixture_start(config);
    fixture_wait(1000);
    fixture_fetch();
}

static void start_on_root_cgroup(const char *events)
{
    fixture_use("sparse");
    fixture_start(pool_printf(&fixture.pool,
                              "[dynamic]\nr1\nr2\n[cgroups]\nmatch = /\nevents = %s\n", events));
    if (!fixture.collector->monitor.cgroups.hierarchy.mount_point) {
        print_message("cgroup v2 is not mounted\n");
        skip();
    }
}

TEST(hotplug_just_as_a_pause_ends_leaves_nothing_switched_off)
{
    fixture_use("sparse");
    fixture_start(FOUR);
    collector_pause(fixture.collector, true);
    fixture_wait(1000);
    fixture_hotplug(3, false, "0-2,8-11", true);
    collector_pause(fixture.collector, false);
    fixture_wait(200);
    assert_int_equal(simulated.enabled_now, 7);
}

TEST(active_is_not_zero_between_a_group_and_its_successor)
{
    start_power("[dynamic]\nhv_24x7.PM_PB_CYC\n");
    fixture_hotplug(1, false, "0,2-15", true);
    fixture_wait(10);
    fixture_write("sys/bus/event_source/devices/hv_24x7/cpumask", "2");
    fixture_hotplug(0, false, "2-15", true);
    fixture_wait(10);
    assert_int_equal(simulated.open_now, 0);
    assert_int_equal(collector_active(fixture.collector), 2);
}

TEST(an_event_that_changes_groups_slowly_loses_no_time)
{
    static const char *const names[] = {"r1", "r4", "cs"};
    double before[COUNT_OF(names)], milliseconds;
    uint64_t began;

    fixture_use("sparse");
    fixture_start(FOUR "cs\n");
    fixture_wait(1000);
    fixture_fetch();
    began = clock_now();
    for (size_t i = 0; i < COUNT_OF(names); i++)
        before[i] = fixture_value(names[i], "cpu1");
    simulated.open_ns = simulated.read_ns = 2 * MILLISECOND;
    for (int i = 0; i < 10; i++) {
        fixture_reload(i % 2 ? FOUR "cs\n" : "[dynamic]\n{r1,r2}\n{r3,r4}\ncs\nfaults\n");
        fixture_wait(200);
    }
    simulated.read_ns = 0;
    fixture_fetch();
    milliseconds = (double)(clock_now() - began) / MILLISECOND;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_near(fixture_value(names[i], "cpu1") - before[i],
                    milliseconds * fixture_true_rate(names[i], 1), 1e-4);
}

TEST(a_baseline_that_could_not_be_read_is_no_value_and_no_loss)
{
    start_power("[dynamic]\nhv_24x7.PM_PB_CYC chip:1\n");
    simulated.read_error = EIO;
    fixture_reload("[dynamic]\nhv_24x7.PM_PB_CYC chip:0-1\n");
    simulated.read_error = 0;
    fixture_wait(1000);
    fixture_fetch();
    assert_true(isnan(fixture_value(CHIP_1, "cpu0")));
    assert_string_equal(fixture_state(CHIP_1), "failing");
    fixture_wait(1000);
    fixture_fetch();
    assert_near(fixture_value(CHIP_1, "cpu0"), 3000 * fixture_true_rate(CHIP_1, 0), 1e-6);
}

TEST(no_retry_group_is_opened_on_a_cpu_that_the_plan_has_left)
{
    fixture_use("sparse");
    simulated_pin(1, 1);
    fixture_start(FOUR);
    fixture_reload(FOUR "[agent]\ncpus = 0\n");
    simulated.calls_on[1] = 0;
    for (int fetch = 0; fetch < 10; fetch++) {
        fixture_wait(10000);
        fixture_fetch();
    }
    assert_int_equal(simulated.calls_on[1], 0);
}

static int no_unit_on_cpu0(const struct open_request *request, size_t group_size)
{
    (void)group_size;
    return request->cpu == 0 ? ENODEV : 0;
}

TEST(a_cpu_without_its_unit_is_reported_and_spoils_no_other)
{
    fixture_use("sparse");
    simulated.refuse = no_unit_on_cpu0;
    fixture_start(FOUR);
    assert_contains(fixture_problems(),
                    "warning 2: r1, on some CPUs: the kernel will not open it on cpu (ENODEV");
    assert_string_equal(fixture_groups(1), "r1 r2 r3 r4");
}

static int deny(const struct open_request *request, size_t group_size)
{
    (void)request, (void)group_size;
    return EACCES;
}

TEST(a_reload_that_can_open_nothing_keeps_what_is_counting)
{
    fixture_use("sparse");
    fixture_start("[dynamic]\ncs\n");
    simulated.refuse = deny;
    fixture_reload("[dynamic]\ncs\nfaults\n");
    assert_near(fixture_rate("cs", "cpu0"), fixture_true_rate("cs", 0), 1e-9);
    assert_contains(fixture_problems(),
                    "error 3: faults: the kernel will not open it on software (EACCES");
}

TEST(hotplug_does_not_change_a_derived_event_s_formula)
{
    fixture_use("sparse");
    fixture_start("[dynamic]\nr1 0-1\nr2 2-3\n[sum:derived]\nr1\nr2\n||\nr1\n");
    fixture_hotplug(3, false, "0-2,8-11", true);
    fixture_wait(200);
    assert_non_null(fixture_series("derived.sum"));
    assert_string_equal(fixture_instances("derived.sum"), "");
}

TEST(a_cgroup_s_lone_event_recovers_from_hotplug_that_was_not_announced)
{
    double rate;

    start_on_root_cgroup("faults");
    rate = fixture_rate("cgroup.faults", "/");
    fixture_hotplug(11, false, "0-3,8-10", false);
    fixture_hotplug(11, true, "0-3,8-11", false);
    fixture_fetch();
    fixture_wait(1000);
    assert_near(fixture_rate("cgroup.faults", "/"), rate, 1e-9);
}

TEST(a_cgroup_that_has_never_run_on_a_cpu_has_counted_nothing_there)
{
    double everywhere;

    start_on_root_cgroup("faults");
    everywhere = fixture_rate("cgroup.faults", "/");
    simulated_set_idle(11, true);
    start_on_root_cgroup("faults");
    simulated.opens = 0;
    assert_near(fixture_rate("cgroup.faults", "/"),
                everywhere - fixture_true_rate("cgroup.faults", 11), 1e-9);
    /* Its times stand still, but the group is not taken for one that hotplug has stopped. */
    fixture_wait(1000);
    assert_int_equal(simulated.opens, 0);
    assert_string_equal(fixture_state("cgroup.faults"), "counting");
}

TEST(a_cgroup_that_leaves_a_cpu_where_it_starved_gets_its_value_back_once_split)
{
    start_on_root_cgroup("r3 r4");
    fixture_reload("[cgroups]\nmatch = /\nevents = r3 r4\n");
    fixture_wait(1000);
    fixture_fetch();
    simulated_pin(1, 3);
    fixture_wait(1000);
    simulated_set_idle(1, true);
    fixture_fetch();
    assert_string_equal(fixture_state("cgroup.r3"), "starved");
    fixture_wait(1000);
    fixture_fetch();
    assert_true(fixture_value("cgroup.r3", "/") > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(hotplug_just_as_a_pause_ends_leaves_nothing_switched_off),
        FIXTURE_TEST(active_is_not_zero_between_a_group_and_its_successor),
        FIXTURE_TEST(an_event_that_changes_groups_slowly_loses_no_time),
        FIXTURE_TEST(a_baseline_that_could_not_be_read_is_no_value_and_no_loss),
        FIXTURE_TEST(no_retry_group_is_opened_on_a_cpu_that_the_plan_has_left),
        FIXTURE_TEST(a_cpu_without_its_unit_is_reported_and_spoils_no_other),
        FIXTURE_TEST(a_reload_that_can_open_nothing_keeps_what_is_counting),
        FIXTURE_TEST(hotplug_does_not_change_a_derived_event_s_formula),
        FIXTURE_TEST(a_cgroup_s_lone_event_recovers_from_hotplug_that_was_not_announced),
        FIXTURE_TEST(a_cgroup_that_has_never_run_on_a_cpu_has_counted_nothing_there),
        FIXTURE_TEST(a_cgroup_that_leaves_a_cpu_where_it_starved_gets_its_value_back_once_split),
    };

    return cmocka_run_group_tests_name("recovery", tests, NULL, NULL);
}
