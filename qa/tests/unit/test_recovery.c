/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults that meet: hotplug during a pause, reads that fail as a group starts, and the like. */
#include "unit/scene.h"

#define FOUR "[dynamic]\nr1\nr2\nr3\nr4\n"
#define CHIP_1 "hv_24x7.PM_PB_CYC_chip_1"

enum {
    HV_24X7 = 11
};

static void start_power(const char *config)
{
    scene_use("power9");
    simulated.free_types |= 1 << HV_24X7;
    scene_start(config);
    scene_wait(1000);
    scene_fetch();
}

static void start_on_root_cgroup(const char *events)
{
    scene_use("sparse");
    scene_start(
        pool_printf(&scene.pool, "[dynamic]\nr1\nr2\n[cgroups]\nmatch = /\nevents = %s\n", events));
    if (!scene.collector->cgroups.mount_point) {
        print_message("cgroup v2 is not mounted\n");
        skip();
    }
}

TEST(hotplug_just_as_a_pause_ends_leaves_nothing_switched_off)
{
    scene_use("sparse");
    scene_start(FOUR);
    collector_pause(scene.collector, true);
    scene_wait(1000);
    scene_plug(3, false, "0-2,8-11", true);
    collector_pause(scene.collector, false);
    scene_wait(200);
    assert_int_equal(simulated.enabled_now, 7);
}

TEST(active_is_not_zero_between_a_group_and_its_successor)
{
    start_power("[dynamic]\nhv_24x7.PM_PB_CYC\n");
    scene_plug(1, false, "0,2-15", true);
    scene_wait(10);
    scene_write("sys/bus/event_source/devices/hv_24x7/cpumask", "2");
    scene_plug(0, false, "2-15", true);
    scene_wait(10);
    assert_int_equal(simulated.open_now, 0);
    assert_int_equal(collector_active(scene.collector), 2);
}

TEST(a_baseline_that_could_not_be_read_is_no_value_and_no_loss)
{
    start_power("[dynamic]\nhv_24x7.PM_PB_CYC chip:1\n");
    simulated.read_error = EIO;
    scene_reload("[dynamic]\nhv_24x7.PM_PB_CYC chip:0-1\n");
    simulated.read_error = 0;
    scene_wait(1000);
    scene_fetch();
    assert_true(isnan(scene_value(CHIP_1, "cpu0")));
    assert_string_equal(scene_state(CHIP_1), "failing");
    scene_wait(1000);
    scene_fetch();
    assert_near(scene_value(CHIP_1, "cpu0"), 3000 * scene_true_rate(CHIP_1, 0), 1e-6);
}

TEST(a_count_that_stays_down_becomes_a_new_baseline_and_never_a_leap)
{
    double before;

    start_power("[dynamic]\nhv_24x7.PM_PB_CYC chip:1\n");
    before = scene_value(CHIP_1, "cpu0");
    simulated.reads_backwards = true;
    for (int minute = 0; minute < 3; minute++) {
        scene_wait(60000);
        scene_fetch();
    }
    assert_near(scene_value(CHIP_1, "cpu0"), before, 0);
    simulated.reads_backwards = false;
    assert_true(isnan(scene_rate(CHIP_1, "cpu0")));
    assert_near(scene_value(CHIP_1, "cpu0") - before, 1000 * scene_true_rate(CHIP_1, 0), 1e-6);
}

TEST(no_scout_goes_where_the_plan_no_longer_does)
{
    scene_use("sparse");
    simulated_hold(1, 1);
    scene_start(FOUR);
    scene_reload(FOUR "[agent]\ncpus = 0\n");
    simulated.calls_on[1] = 0;
    for (int fetch = 0; fetch < 10; fetch++) {
        scene_wait(10000);
        scene_fetch();
    }
    assert_int_equal(simulated.calls_on[1], 0);
}

static int no_unit_on_cpu0(const struct opening *opening, size_t group_size)
{
    (void)group_size;
    return opening->cpu == 0 ? ENODEV : 0;
}

TEST(a_cpu_without_its_unit_is_reported_and_spoils_no_other)
{
    scene_use("sparse");
    simulated.refuse = no_unit_on_cpu0;
    scene_start(FOUR);
    assert_contains(scene_problems(),
                    "warning 2: r1, on some CPUs: the kernel will not open it on cpu (ENODEV");
    assert_string_equal(scene_groups(1), "r1 r2 r3 r4");
}

static int deny(const struct opening *opening, size_t group_size)
{
    (void)opening, (void)group_size;
    return EACCES;
}

TEST(a_reload_that_can_open_nothing_keeps_what_is_counting)
{
    scene_use("sparse");
    scene_start("[dynamic]\ncs\n");
    simulated.refuse = deny;
    scene_reload("[dynamic]\ncs\nfaults\n");
    assert_near(scene_rate("cs", "cpu0"), scene_true_rate("cs", 0), 1e-9);
    assert_contains(scene_problems(),
                    "error 3: faults: the kernel will not open it on software (EACCES");
}

TEST(hotplug_does_not_change_a_derived_event_s_formula)
{
    scene_use("sparse");
    scene_start("[dynamic]\nr1 0-1\nr2 2-3\n[sum:derived]\nr1\nr2\n||\nr1\n");
    scene_plug(3, false, "0-2,8-11", true);
    scene_wait(200);
    assert_non_null(scene_series("derived.sum"));
    assert_string_equal(scene_instances("derived.sum"), "");
}

TEST(a_cgroup_s_lone_event_recovers_from_hotplug_that_was_not_announced)
{
    double rate;

    start_on_root_cgroup("faults");
    rate = scene_rate("cgroup.faults", "/");
    scene_plug(11, false, "0-3,8-10", false);
    scene_plug(11, true, "0-3,8-11", false);
    scene_fetch();
    scene_wait(1000);
    assert_near(scene_rate("cgroup.faults", "/"), rate, 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCENE_TEST(hotplug_just_as_a_pause_ends_leaves_nothing_switched_off),
        SCENE_TEST(active_is_not_zero_between_a_group_and_its_successor),
        SCENE_TEST(a_baseline_that_could_not_be_read_is_no_value_and_no_loss),
        SCENE_TEST(a_count_that_stays_down_becomes_a_new_baseline_and_never_a_leap),
        SCENE_TEST(no_scout_goes_where_the_plan_no_longer_does),
        SCENE_TEST(a_cpu_without_its_unit_is_reported_and_spoils_no_other),
        SCENE_TEST(a_reload_that_can_open_nothing_keeps_what_is_counting),
        SCENE_TEST(hotplug_does_not_change_a_derived_event_s_formula),
        SCENE_TEST(a_cgroup_s_lone_event_recovers_from_hotplug_that_was_not_announced),
    };

    return cmocka_run_group_tests_name("recovery", tests, NULL, NULL);
}
