/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which events count the work of virtual machines, and KVM's mediated PMU. */
#include "unit/fixture.h"

#include <errno.h>
#include <linux/perf_event.h>

#include "collector/interval.h"

#define MEDIATED "sys/module/kvm_amd/parameters/enable_mediated_pmu"
#define EVERY_SPELLING                                                                             \
    "[perf]\nperf::branches\nRAW:x rawcode=0x1\n"                                                  \
    "[dynamic]\ncycles\nr2:u\nr3:k\n{r4,cs}\ncpu.cache-misses\nperf::instructions\nr5:H\n"         \
    "[bundles]\nipc\n[metrics]\nrate = r6 / duration_time / 1000\n"

static const char *const unchosen[] = {"cycles",
                                       "r2_u",
                                       "r3_k",
                                       "r4",
                                       "cpu.cache_misses",
                                       "perf__instructions",
                                       "bundle.ipc.cycles",
                                       "formula.event.r6"};
static const char *const stocks[] = {"perf__branches", "RAW_x"};

static bool counts_guests(const char *name)
{
    return !(fixture_evsel(name)->encoding.flags & EXCLUDE_GUEST);
}

static void check_who_counts_guests(bool in_general, bool in_static_section)
{
    for (size_t i = 0; i < COUNT_OF(unchosen); i++)
        assert_int_equal(counts_guests(unchosen[i]), in_general);
    for (size_t i = 0; i < COUNT_OF(stocks); i++)
        assert_int_equal(counts_guests(stocks[i]), in_static_section);
    assert_false(counts_guests("r5_H"));
}

static bool is_core_event_with_guests(const struct encoding *encoding)
{
    return encoding->type != PERF_TYPE_SOFTWARE && !(encoding->flags & EXCLUDE_GUEST);
}

/* As Linux does while a guest with a mediated PMU exists, and Apple's driver always. */
static int refuse_guests(const struct open_request *request, size_t group_size)
{
    (void)group_size;
    return is_core_event_with_guests(request->encoding) ? EOPNOTSUPP : 0;
}

static int forbid_guests(const struct open_request *request, size_t group_size)
{
    assert_int_equal(refuse_guests(request, group_size), 0);
    return 0;
}

TEST(guests_count_unless_the_config_or_a_static_section_says_otherwise)
{
    fixture_use("zen4");
    fixture_write(MEDIATED, "N\n");
    fixture_start(EVERY_SPELLING);
    check_who_counts_guests(true, false);
    assert_string_equal(fixture_problems(), "");
    fixture_start(EVERY_SPELLING "[agent]\nguests = yes\n");
    check_who_counts_guests(true, true);
    fixture_start(EVERY_SPELLING "[agent]\nguests = no\n[dynamic]\nr7:G\nr8:GH\n");
    check_who_counts_guests(false, false);
    assert_int_equal(fixture_evsel("r7_G")->encoding.flags, EXCLUDE_HOST);
    assert_int_equal(fixture_evsel("r8_GH")->encoding.flags, 0);
}

TEST(under_a_mediated_pmu_no_event_with_guests_is_ever_opened)
{
    fixture_use("zen4");
    fixture_write(MEDIATED, "Y\n");
    simulated.refuse = forbid_guests;
    fixture_start(EVERY_SPELLING "[agent]\nguests = yes\n");
    check_who_counts_guests(false, false);
    assert_contains(fixture_problems(), "warning 0: guests' work cannot be counted, since KVM's");
    fixture_start(EVERY_SPELLING "[agent]\nguests = no\n");
    assert_string_equal(fixture_problems(), "");
    fixture_start("[dynamic]\ncycles:G\n{r1,r2}:GH\nperf::cycles:mg=1\ncs\n");
    assert_string_equal(fixture_names(), "cs");
    assert_contains(fixture_problems(), "error 2: cycles:G asks for guests' work, which under");
}

TEST(events_with_guests_are_closed_at_once_when_kvm_is_loaded)
{
    double before;

    fixture_use("zen4");
    fixture_start("[dynamic]\nr1\nr2\nr3\nr4\n");
    /* So that the agent has a retry group, a copy of these events. */
    simulated_pin(0, 1);
    for (int i = 0; i < 4; i++)
        fixture_rate("r1", "cpu0");
    before = fixture_value("r1", "cpu1");
    fixture_write(MEDIATED, "Y\n");
    simulated.refuse = forbid_guests;
    collector_kvm_changed(fixture.collector);
    collector_step(fixture.collector);
    assert_int_equal(simulated_count_open(is_core_event_with_guests), 0);
    for (int i = 0; i < 8; i++)
        assert_near(fixture_rate("r1", "cpu1"), fixture_true_rate("r1", 1), 1e-6);
    assert_true(fixture_value("r1", "cpu1") > before);
}

TEST(a_pmu_that_needs_guests_left_out_gets_that_unless_they_were_asked_for)
{
    fixture_use("zen4");
    simulated.refuse = refuse_guests;
    fixture_start("[dynamic]\nr1\n{r2,r3}\nr4:GH\n");
    assert_string_equal(fixture_names(), "r1 r2 r3");
    assert_near(fixture_rate("r3", "cpu1"), fixture_true_rate("r3", 1), 1e-9);
}

static struct snapshot *snapshot_for(const struct series *series)
{
    interval_want(fixture.collector, series);
    collector_read(fixture.collector);
    return interval_end(fixture.collector);
}

/* Of cpu0, over the next two seconds. */
static double formula_value(const char *name)
{
    const struct series *series = fixture_series(name);
    struct snapshot *from = snapshot_for(series), *to;
    double value;

    fixture_wait(2000);
    to = snapshot_for(series);
    value = interval_evaluate(fixture.collector, series, (struct snapshot_pair){from, to},
                              RESULT_VALUE)[0];
    snapshot_release(fixture.collector, from);
    snapshot_release(fixture.collector, to);
    return value;
}

static void start_beside_a_guest(unsigned percent)
{
    fixture_use("zen4");
    fixture_write(MEDIATED, "Y\n");
    simulated.guest_percent = 0;
    fixture_start("[dynamic]\nr1\n[metrics]\nrate = r1 / duration_time / 1000\n");
    fixture_wait(1000);
    fixture_fetch();
    simulated.guest_percent = percent;
}

TEST(a_rate_is_over_the_real_interval_though_time_stops_in_a_guest)
{
    start_beside_a_guest(75);
    assert_near(formula_value("metric.rate"), fixture_true_rate("r1", 0) / 4, 1e-6);
    start_beside_a_guest(100);
    assert_true(formula_value("metric.rate") == 0);
    assert_string_equal(fixture_state("r1"), "counting");
    assert_int_equal(collector_status(fixture.collector).read_errors, 0);
}

TEST(reads_in_the_middle_of_a_guests_run_do_not_add_up_to_an_estimate)
{
    double before;

    start_beside_a_guest(99);
    before = fixture_value("r1", "cpu0");
    for (int i = 0; i < 1000; i++) {
        simulated.in_guest_ns = i % 2 ? 0 : 4 * MILLISECOND;
        fixture_wait(100);
        fixture_fetch();
    }
    assert_near(fixture_value("r1", "cpu0") - before, 1000 * fixture_true_rate("r1", 0), 0.005);
    assert_int_equal(collector_status(fixture.collector).read_errors, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(guests_count_unless_the_config_or_a_static_section_says_otherwise),
        FIXTURE_TEST(under_a_mediated_pmu_no_event_with_guests_is_ever_opened),
        FIXTURE_TEST(events_with_guests_are_closed_at_once_when_kvm_is_loaded),
        FIXTURE_TEST(a_pmu_that_needs_guests_left_out_gets_that_unless_they_were_asked_for),
        FIXTURE_TEST(a_rate_is_over_the_real_interval_though_time_stops_in_a_guest),
        FIXTURE_TEST(reads_in_the_middle_of_a_guests_run_do_not_add_up_to_an_estimate),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
