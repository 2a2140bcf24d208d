/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which events share a group. */
#include "unit/fixture.h"

#include "common/text.h"

enum {
    HV_24X7 = 11
};

static void start(const char *machine, const char *lines)
{
    fixture_use(machine);
    fixture_start(pool_printf(&fixture.pool, "[dynamic]\n%s\n", lines));
}

TEST(a_kind_of_cpu_is_tried_once)
{
    start("sparse", "r1\nr2\nr3\nr4\nr5\nr6");
    assert_true(simulated.calls_on[0] > simulated.calls_on[1]);
    assert_int_equal(simulated.calls_on[1], simulated.calls_on[11]);
    assert_in_range(simulated.opens, 8 * 6, 8 * 6 + 50);
}

TEST(software_stays_apart_and_equal_encodings_are_opened_once)
{
    start("sparse", "r1\ncs\ncpu/r1,name=again/\nfaults\ncontext-switches\nr2");
    assert_string_equal(fixture_groups(0), "r1 r2 | cs faults");
    assert_int_equal(simulated.open_now, 4 * 8);
    assert_near(fixture_rate("again", "cpu3"), fixture_true_rate("r1", 3), 1e-9);
    assert_int_equal(collector_active(fixture.collector), 6 * 8);
}

TEST(hypervisor_groups_stay_within_one_call)
{
    simulated.free_types |= 1 << HV_24X7;
    start("power9", "hv_24x7.VCPU_INST domain:3 lpar:1 vcpu:0-149");
    assert_int_equal(fixture.collector->plan->groups.count, 3);
    assert_int_equal(fixture.collector->plan->groups.at[0].layout->members.count, 64);
    assert_int_equal(simulated.opens, 150);
    start("power9", "hv_24x7.VCPU_INST domain:3 lpar:1 vcpu:0-512");
    assert_int_equal(fixture.collector->plan->groups.at[7].event_cpu.cpu, 0);
    assert_int_equal(fixture.collector->plan->groups.at[8].event_cpu.cpu, 1);
    assert_string_equal(fixture_instances("hv_24x7.VCPU_INST_domain_3_vcpu_512_lpar_1"), "cpu0");
}

TEST(pseudo_events_follow_a_slots_leader_and_take_no_counter)
{
    simulated.topdown = true;
    start("sapphire-rapids",
          "r1\ntopdown-retiring\ncycles\nr2\nr3\nr4\ntopdown-mem-bound\ninstructions");
    assert_string_equal(fixture_groups(0),
                        "slots r1 topdown_retiring cycles r2 r3 r4 topdown_mem_bound instructions");
    assert_memory_equal(fixture.collector->plan->groups.at[0].layout->uses,
                        ((unsigned[]){4, 3, 2, 0}), COUNTER_CLASSES * sizeof(unsigned));
    start("sapphire-rapids", "topdown-retiring\ncpu/slots,name=mine/\n{r1,topdown-bad-spec}");
    assert_string_equal(fixture_groups(0), "slots topdown_retiring r1 topdown_bad_spec");
    assert_near(fixture_rate("mine", "cpu0"), fixture_true_rate("mine", 0), 1e-9);
}

TEST(topdown_events_share_one_leader_however_they_are_spelled)
{
    simulated.topdown = true;
    start("icelake-sp", "cpu.topdown-retiring\ncpu.slots\ncpu/topdown-bad-spec/");
    assert_string_equal(fixture_groups(0), "slots cpu.topdown_retiring cpu.topdown_bad_spec");
}

TEST(a_pinned_event_stands_alone_and_takes_no_turns)
{
    start("sparse", "r1:D\nr2");
    assert_string_equal(fixture_groups(0), "r1_D | r2");
    list_each (planned, &fixture.collector->plan->groups)
        assert_near(planned->duty_cycle, 1, 0);
}

TEST(atom_events_of_the_same_names_are_ordinary)
{
    simulated.topdown = true;
    start("alder-lake", "topdown-retiring");
    assert_string_equal(fixture_groups(0), "slots topdown_retiring");
    assert_string_equal(fixture_groups(4), "topdown_retiring");
}

TEST(level_2_codes_are_refused_where_they_would_count_something_else)
{
    start("icelake-sp", "r8400");
    assert_contains(fixture_problems(), "error 2: this core has no level 2 topdown events");
}

TEST(braces_are_never_split)
{
    start("sparse", "r1\nr2\n{r3,r4,r5}\n{r3,r6,cs}");
    assert_string_equal(fixture_groups(0), "r1 r3 r4 r5 | r2 r3 r6 cs");
    start("sparse",
          "r1\n{r1,r2,r3,r4,r5}\n{r6,nonsense}\n{r7,power/energy-pkg/}\n{r8,r9,ra,rb,rc}:W");
    assert_string_equal(fixture_names(), "r1 r8_W r9_W ra_W rb_W rc_W");
    assert_contains(fixture_problems(),
                    "error 3: r1 and 4 more: its {...} group does not fit on cpu's counters");
    assert_contains(fixture_problems(), "error 4: unknown event 'nonsense'");
    assert_contains(fixture_problems(), "error 5: the group mixes cpu and power");
}

/* As POWER9 treats its L2 and L3 events. */
static int needs_a_partner(const struct open_request *request, size_t group_size)
{
    return request->encoding->config[0] == 2 && !group_size ? EINVAL : 0;
}

TEST(an_event_that_opens_only_beside_another_counts_in_braces)
{
    simulated.refuse = needs_a_partner;
    start("sparse", "{r1,r2}\nr3");
    assert_string_equal(fixture_problems(), "");
    assert_near(fixture_rate("r2", "cpu1"), fixture_true_rate("r2", 1), 1e-9);
}

static int takes_no_exclude_bit(const struct open_request *request, size_t group_size)
{
    (void)group_size;
    return request->encoding->flags & EXCLUDE_ANY ? EINVAL : 0;
}

TEST(only_our_own_exclude_guest_is_dropped_where_a_pmu_refuses_it)
{
    simulated.refuse = takes_no_exclude_bit;
    start("sparse", "cpu/event=0x1/\n{r2,r3}\nr4:H\nr5:u\n[agent]\nguests = no");
    assert_string_equal(fixture_names(), "cpu.event_0x1 r2 r3");
    assert_near(fixture_rate("r3", "cpu1"), fixture_true_rate("r3", 1), 1e-9);
    assert_contains(fixture_problems(),
                    "error 4: r4_H: the kernel will not open it on cpu (EINVAL");
}

TEST(braces_hold_on_each_box_and_core_type)
{
    start("skylake-sp", "{uncore_imc/cas_count_read/,uncore_imc/cas_count_write/}");
    assert_contains(fixture_groups(4),
                    "| uncore_imc_5.cas_count_read uncore_imc_5.cas_count_write");
    start("alder-lake", "{cs,cycles,instructions}");
    assert_string_equal(fixture_groups(0), "cycles instructions cs");
    assert_string_equal(fixture_groups(7), "cycles instructions cs");
}

static int accept_four(void *state, const member_list *members, int cpu)
{
    (void)state, (void)cpu;
    return members->count <= 4 ? 0 : -EINVAL;
}

static unsigned no_limit(void *state, const struct pmu *pmu, int cpu)
{
    (void)state, (void)pmu, (void)cpu;
    return 0;
}

/* Checks the duty cycle of the first system-wide group, and how many cgroups are counted. */
static void assert_cgroup_plan(size_t cgroups, size_t max_descriptors, double duty_cycle,
                               size_t counted)
{
    struct target list[] = {{TARGET_CGROUP, "/a", "", 1, .sections = 1},
                            {TARGET_CGROUP, "/b", "", 2, .sections = 1},
                            {TARGET_CGROUP, "/a/inner", "", 3, .sections = 1}};
    struct plan *plan =
        plan_make(&(struct plan_request){.events = fixture.collector->events,
                                         .cgroups = &(target_list){list, cgroups, 0},
                                         .max_descriptors = max_descriptors,
                                         .sections = &fixture.collector->config->cgroups,
                                         .fit_test = {accept_four, no_limit, NULL}});

    assert_near(plan->groups.at[0].duty_cycle, duty_cycle, 1e-9);
    assert_int_equal(plan->targets[TARGET_CGROUP].count, counted);
    assert_int_equal(plan->groups.count, 8 * (1 + counted));
    plan_free(plan);
}

TEST(cgroups_compete_for_counters_and_come_last_for_descriptors)
{
    start("sparse", "r1\nr2\n[cgroups]\nmatch = /no-such-cgroup\nevents = r1 r2 power/energy-pkg/");
    assert_contains(fixture_problems(), "error 6: power is an uncore PMU");
    assert_cgroup_plan(2, 1000, 1, 2);
    assert_cgroup_plan(3, 1000, 1.0 / 3, 3);
    assert_cgroup_plan(3, 16 + 16 + 15, 1, 1);
    assert_cgroup_plan(3, 16, 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_kind_of_cpu_is_tried_once),
        FIXTURE_TEST(software_stays_apart_and_equal_encodings_are_opened_once),
        FIXTURE_TEST(hypervisor_groups_stay_within_one_call),
        FIXTURE_TEST(pseudo_events_follow_a_slots_leader_and_take_no_counter),
        FIXTURE_TEST(topdown_events_share_one_leader_however_they_are_spelled),
        FIXTURE_TEST(a_pinned_event_stands_alone_and_takes_no_turns),
        FIXTURE_TEST(atom_events_of_the_same_names_are_ordinary),
        FIXTURE_TEST(level_2_codes_are_refused_where_they_would_count_something_else),
        FIXTURE_TEST(braces_are_never_split),
        FIXTURE_TEST(an_event_that_opens_only_beside_another_counts_in_braces),
        FIXTURE_TEST(only_our_own_exclude_guest_is_dropped_where_a_pmu_refuses_it),
        FIXTURE_TEST(braces_hold_on_each_box_and_core_type),
        FIXTURE_TEST(cgroups_compete_for_counters_and_come_last_for_descriptors),
    };

    return cmocka_run_group_tests_name("plan", tests, NULL, NULL);
}
