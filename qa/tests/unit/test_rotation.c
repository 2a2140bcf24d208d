/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events that must take turns: their duty cycle against stock's, and the reads that it takes. */
#include "unit/fixture.h"

#include <sys/param.h>

enum {
    EVENTS_MOST = 20,
    MASKED_MOST = 11
};

/* A group is a bit for each of the events r1, r2 and so on. */
struct groups {
    unsigned at[EVENTS_MOST], count;
};

static uint64_t masks[EVENTS_MOST];

static uint64_t mask_by_code(const struct encoding *encoding)
{
    return masks[encoding->config[0] - 1];
}

static bool fit(unsigned events)
{
    uint64_t wanted[EVENTS_MOST];
    size_t count = 0;

    for (unsigned i = 0; i < EVENTS_MOST; i++)
        if (events >> i & 1)
            wanted[count++] = masks[i];
    return masks_fit(wanted, count);
}

/*
 * The perf core, tick by tick: schedule until a group does not fit, then move the first to the end.
 */
static double lowest_duty_cycle(struct groups queue)
{
    unsigned turns[EVENTS_MOST] = {0}, fewest = queue.count, all = 0;

    for (unsigned tick = 0; tick < queue.count; tick++) {
        unsigned running = 0, first = queue.at[0];

        for (unsigned i = 0; i < queue.count && fit(running | queue.at[i]); i++)
            running |= queue.at[i];
        for (unsigned event = 0; event < EVENTS_MOST; event++)
            turns[event] += running >> event & 1;
        memmove(queue.at, queue.at + 1, (queue.count - 1) * sizeof(*queue.at));
        queue.at[queue.count - 1] = first;
        all |= first;
    }
    for (unsigned event = 0; event < EVENTS_MOST; event++)
        if (all >> event & 1)
            fewest = MIN(fewest, turns[event]);
    return (double)fewest / queue.count;
}

static double least_allowed(unsigned events)
{
    struct groups stock = {.count = events};

    for (unsigned i = 0; i < events; i++)
        stock.at[i] = 1U << i;
    return 0.95 * lowest_duty_cycle(stock) - 1e-9;
}

static void start_with(unsigned events)
{
    const char *config = "[agent]\ncpus = 0-1\n[dynamic]\n";

    for (unsigned i = 1; i <= events; i++)
        config = pool_printf(&fixture.pool, "%sr%x\n", config, i);
    fixture_start(config);
}

/* Also checks that each event is in one group, and that the plan promises no more than it gives. */
static struct groups planned_on_cpu0(unsigned events)
{
    const struct plan *plan = fixture.collector->plan;
    struct groups groups = {.count = 0};
    unsigned placed = 0;

    list_each (planned, &plan->groups) {
        if (planned->event_cpu.cpu != 0)
            continue;
        list_each (member, &planned->layout->members) {
            unsigned event = 1U << ((*member)->key.encoding.config[0] - 1);

            assert_false(placed & event);
            placed |= event;
            groups.at[groups.count] |= event;
        }
        groups.count++;
    }
    assert_int_equal(placed, (1U << events) - 1);
    assert_true(plan->groups.at[0].duty_cycle <= lowest_duty_cycle(groups) + 1e-9);
    return groups;
}

/* Over all ways to split like events, each in its worst order, which is by falling size. */
static unsigned fewest_reads(struct groups groups, unsigned first, unsigned left, unsigned largest,
                             double allowed)
{
    unsigned fewest = EVENTS_MOST;

    if (!left)
        return lowest_duty_cycle(groups) >= allowed ? groups.count : EVENTS_MOST;
    groups.count++;
    for (unsigned size = 1; size <= MIN(left, largest); size++) {
        unsigned reads;

        groups.at[groups.count - 1] = ((1U << size) - 1) << first;
        reads = fewest_reads(groups, first + size, left - size, size, allowed);
        fewest = MIN(fewest, reads);
    }
    return fewest;
}

TEST(like_events_get_stocks_duty_cycle_in_the_fewest_reads)
{
    fixture_use("sparse");
    for (simulated.counters = 1; simulated.counters <= 8; simulated.counters++) {
        for (unsigned i = 0; i < EVENTS_MOST; i++)
            masks[i] = (1U << simulated.counters) - 1;
        for (unsigned events = 1; events <= 14; events++) {
            double allowed = least_allowed(events);
            struct groups groups;

            start_with(events);
            groups = planned_on_cpu0(events);
            assert_true(lowest_duty_cycle(groups) >= allowed);
            assert_int_equal(groups.count, fewest_reads((struct groups){.count = 0}, 0, events,
                                                        simulated.counters, allowed));
        }
    }
}

/* By trying every way to split every subset. */
static unsigned fewest_groups(unsigned events)
{
    unsigned char fewest[1 << MASKED_MOST] = {0};
    bool fits[1 << MASKED_MOST];

    for (unsigned set = 1; set < 1U << events; set++) {
        fits[set] = fit(set);
        fewest[set] = MASKED_MOST;
        for (unsigned part = set; part; part = (part - 1) & set)
            if (fits[part] && fewest[set & ~part] + 1 < fewest[set])
                fewest[set] = fewest[set & ~part] + 1;
    }
    return fewest[(1U << events) - 1];
}

TEST(events_that_fit_few_counters_get_it_too_and_always_alike)
{
    fixture_use("sparse");
    simulated.mask = mask_by_code;
    for (int round = 0; round < 300; round++) {
        unsigned events = 1 + (unsigned)random_below(MASKED_MOST), fewest;
        struct groups groups;
        const char *names;

        for (unsigned i = 0; i < events; i++)
            masks[i] = random_below(2) ? 0xf : 1 + random_below(0xf);
        start_with(events);
        groups = planned_on_cpu0(events);
        assert_true(lowest_duty_cycle(groups) >= least_allowed(events));
        if (1.0 / (fewest = fewest_groups(events)) >= least_allowed(events))
            assert_int_equal(groups.count, fewest);
        assert_string_equal(fixture_groups(1), names = fixture_groups(0));
        start_with(events);
        assert_string_equal(fixture_groups(0), names);
    }
}

static double duty_cycle_over_a_second(const char *name, int cpu)
{
    const struct counter *counter = fixture_series(name)->values.at[cpu].terms->counter;
    struct counter before;

    fixture_fetch();
    before = *counter;
    fixture_wait(1000);
    fixture_fetch();
    return (double)(counter->running_ns - before.running_ns) /
           (double)(counter->enabled_ns - before.enabled_ns);
}

TEST(five_events_on_four_counters_get_80_percent_and_six_get_67_in_three_reads)
{
    fixture_use("sparse");
    start_with(5);
    assert_near(duty_cycle_over_a_second("r5", 0), 0.8, 1e-6);
    start_with(6);
    assert_string_equal(fixture_groups(0), "r1 r4 | r2 r5 | r3 r6");
    assert_near(duty_cycle_over_a_second("r6", 0), 2.0 / 3, 1e-6);
}

TEST(counters_that_the_watchdog_or_our_pinned_events_hold_are_planned_for)
{
    fixture_use("zen4");
    simulated.counters = 6;
    simulated.watchdog = true;
    start_with(6);
    assert_near(duty_cycle_over_a_second("r6", 0), 4.0 / 5, 1e-6);
    fixture_start("[dynamic]\nr7:D\nr1\nr2\nr3\nr4\nr5\nr6\n");
    assert_string_equal(fixture_groups(0), "r7_D | r1 r4 | r2 r5 | r3 r6");
    assert_near(duty_cycle_over_a_second("r6", 0), 2.0 / 3, 1e-6);
    assert_int_equal(fixture.collector->regroups, 0);
}

TEST(a_counter_that_another_user_pins_is_found_though_no_group_starves)
{
    fixture_use("sparse");
    start_with(6);
    simulated_pin(1, 1);
    assert_near(duty_cycle_over_a_second("r6", 1), 1.0 / 3, 1e-6);
    fixture_wait(500);
    assert_string_equal(fixture_groups(0), "r1 r4 | r2 r5 | r3 r6");
    assert_string_equal(fixture_groups(1), "r1 r2 r3 | r4 r5 r6");
    assert_near(fixture_rate("r6", "cpu1"), fixture_true_rate("r6", 1), 1e-6);
    simulated_pin(1, 0);
    for (int fetch = 0; fetch < 5; fetch++)
        duty_cycle_over_a_second("r6", 1);
    assert_near(duty_cycle_over_a_second("r6", 1), 2.0 / 3, 1e-6);
}

TEST(another_users_rotating_group_changes_no_plan)
{
    const struct encoding foreign = {.type = 4, .config = {9}};
    int fd;

    fixture_use("sparse");
    start_with(6);
    fd = kernel_open(&(struct open_request){&foreign, 0, NO_LEADER, &system_target, false});
    kernel_enable(fd, true);
    for (int fetch = 0; fetch < 5; fetch++)
        assert_true(duty_cycle_over_a_second("r6", 0) < 0.6);
    assert_int_equal(fixture.collector->regroups, 0);
    kernel_close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(like_events_get_stocks_duty_cycle_in_the_fewest_reads),
        FIXTURE_TEST(events_that_fit_few_counters_get_it_too_and_always_alike),
        FIXTURE_TEST(five_events_on_four_counters_get_80_percent_and_six_get_67_in_three_reads),
        FIXTURE_TEST(counters_that_the_watchdog_or_our_pinned_events_hold_are_planned_for),
        FIXTURE_TEST(a_counter_that_another_user_pins_is_found_though_no_group_starves),
        FIXTURE_TEST(another_users_rotating_group_changes_no_plan),
    };

    return cmocka_run_group_tests_name("rotation", tests, NULL, NULL);
}
