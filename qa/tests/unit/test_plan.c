/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which events share a group. */
#include "unit/fixture.h"

#include "common/text.h"

enum {
    EVENTS_MOST = 11,
    HV_24X7 = 11
};

static uint64_t masks[EVENTS_MOST + 1];

static uint64_t mask_by_code(const struct encoding *encoding)
{
    return masks[encoding->config[0]];
}

static void start(const char *machine, const char *lines)
{
    fixture_use(machine);
    fixture_start(pool_printf(&fixture.pool, "[dynamic]\n%s\n", lines));
}

/* By trying every way to split every subset. */
static unsigned fewest_groups(unsigned events)
{
    unsigned char fewest[1 << EVENTS_MOST] = {0};
    bool fits[1 << EVENTS_MOST];

    for (unsigned set = 1; set < 1U << events; set++) {
        uint64_t wanted[EVENTS_MOST];
        size_t count = 0;

        for (unsigned i = 0; i < events; i++)
            if (set >> i & 1)
                wanted[count++] = masks[i + 1];
        fits[set] = masks_fit(wanted, count);
        fewest[set] = EVENTS_MOST;
        for (unsigned part = set; part; part = (part - 1) & set)
            if (fits[part] && fewest[set & ~part] + 1 < fewest[set])
                fewest[set] = fewest[set & ~part] + 1;
    }
    return fewest[(1U << events) - 1];
}

static unsigned check_groups_on_cpu0(unsigned events)
{
    unsigned placed[EVENTS_MOST + 1] = {0}, groups = 0;

    list_each (planned, &fixture.collector->plan->groups) {
        uint64_t wanted[EVENTS_MOST];
        size_t count = 0;

        if (planned->event_cpu.cpu != 0)
            continue;
        list_each (member, &planned->layout->members) {
            placed[(*member)->key.encoding.config[0]]++;
            wanted[count++] = mask_by_code(&(*member)->key.encoding);
        }
        assert_true(masks_fit(wanted, count));
        groups++;
    }
    for (unsigned i = 1; i <= events; i++)
        assert_int_equal(placed[i], 1);
    return groups;
}

TEST(every_event_is_placed_once_in_the_fewest_groups_that_fit_and_always_alike)
{
    fixture_use("sparse");
    simulated.mask = mask_by_code;
    for (int round = 0; round < 300; round++) {
        unsigned events = 1 + (unsigned)random_below(EVENTS_MOST);
        const char *config = "[agent]\ncpus = 0-1\n[dynamic]\n", *groups;

        for (unsigned i = 1; i <= events; i++) {
            masks[i] = random_below(2) ? 0xf : 1 + random_below(0xf);
            config = pool_printf(&fixture.pool, "%sr%x\n", config, i);
        }
        fixture_start(config);
        assert_int_equal(check_groups_on_cpu0(events), fewest_groups(events));
        assert_string_equal(fixture_groups(1), groups = fixture_groups(0));
        fixture_start(config);
        assert_string_equal(fixture_groups(0), groups);
    }
}

TEST(groups_that_must_rotate_are_balanced)
{
    const char *lines = "";

    fixture_use("sparse");
    for (unsigned events = 1; events <= 40; events++) {
        unsigned groups = (events + 3) / 4;

        fixture_start(
            pool_printf(&fixture.pool, "[dynamic]\n%s",
                        lines = pool_printf(&fixture.pool, "%sr%x\n", lines, 0x1000 + events)));
        assert_int_equal(fixture.collector->plan->groups.count, 8 * groups);
        list_each (planned, &fixture.collector->plan->groups) {
            assert_in_range(planned->layout->members.count, events / groups,
                            (events + groups - 1) / groups);
            assert_int_equal(planned->rotation_length, groups);
        }
    }
}

TEST(a_kind_of_cpu_is_tried_once)
{
    start("sparse", "r1\nr2\nr3\nr4\nr5\nr6");
    assert_true(simulated.calls_on[0] > simulated.calls_on[1]);
    assert_int_equal(simulated.calls_on[1], simulated.calls_on[11]);
    assert_in_range(simulated.opens, 8 * 6, 8 * 6 + 30);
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
        assert_int_equal(planned->rotation_length, 1);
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

/* Checks the rotation length of the first system-wide group, and how many cgroups are counted. */
static void assert_cgroup_plan(size_t cgroups, size_t max_descriptors, unsigned rotation_length,
                               size_t counted)
{
    struct target list[] = {{TARGET_CGROUP, "/a", "", 1},
                            {TARGET_CGROUP, "/b", "", 2},
                            {TARGET_CGROUP, "/a/inner", "", 3}};
    struct plan *plan =
        plan_make(&(struct plan_request){.events = fixture.collector->events,
                                         .cgroups = &(target_list){list, cgroups, 0},
                                         .max_descriptors = max_descriptors,
                                         .max_cgroups = 100,
                                         .max_cgroup_descriptors = 1000,
                                         .fit_test = {accept_four, no_limit, NULL}});

    assert_int_equal(plan->groups.at[0].rotation_length, rotation_length);
    assert_int_equal(plan->targets[TARGET_CGROUP].count, counted);
    assert_int_equal(plan->groups.count, 8 * (1 + counted));
    plan_free(plan);
}

TEST(cgroups_compete_for_counters_and_come_last_for_descriptors)
{
    start("sparse", "r1\nr2\n[cgroups]\nmatch = /no-such-cgroup\nevents = r1 r2 power/energy-pkg/");
    assert_contains(fixture_problems(), "error 6: power is an uncore PMU");
    assert_cgroup_plan(2, 1000, 1, 2);
    assert_cgroup_plan(3, 1000, 3, 3);
    assert_cgroup_plan(3, 16 + 16 + 15, 1, 1);
    assert_cgroup_plan(3, 16, 1, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(every_event_is_placed_once_in_the_fewest_groups_that_fit_and_always_alike),
        FIXTURE_TEST(groups_that_must_rotate_are_balanced),
        FIXTURE_TEST(a_kind_of_cpu_is_tried_once),
        FIXTURE_TEST(software_stays_apart_and_equal_encodings_are_opened_once),
        FIXTURE_TEST(hypervisor_groups_stay_within_one_call),
        FIXTURE_TEST(pseudo_events_follow_a_slots_leader_and_take_no_counter),
        FIXTURE_TEST(topdown_events_share_one_leader_however_they_are_spelled),
        FIXTURE_TEST(a_pinned_event_stands_alone_and_takes_no_turns),
        FIXTURE_TEST(atom_events_of_the_same_names_are_ordinary),
        FIXTURE_TEST(level_2_codes_are_refused_where_they_would_count_something_else),
        FIXTURE_TEST(braces_are_never_split),
        FIXTURE_TEST(braces_hold_on_each_box_and_core_type),
        FIXTURE_TEST(cgroups_compete_for_counters_and_come_last_for_descriptors),
    };

    return cmocka_run_group_tests_name("plan", tests, NULL, NULL);
}
