/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the drivers treat as one event, and those whose counts need help or cannot be used. */
#include "unit/fixture.h"

#define PMUS "sys/bus/event_source/devices/"
#define ZONES "sys/class/powercap/intel-rapl:"
#define SYSTEM_ID "sys/firmware/devicetree/base/system-id"

static const char *groups_of(const char *machine, int cpu, const char *lines)
{
    fixture_use(machine);
    simulated.counters = 8;
    fixture_start(pool_printf(&fixture.pool, "[dynamic]\n%s\n", lines));
    assert_string_equal(fixture_problems(), "");
    return fixture_groups(cpu);
}

TEST(the_spellings_of_one_event_share_a_counter)
{
    const char *hybrid = "cycles\ncpu/cpu-cycles/\nr3c\nbranch-misses\ncpu_atom/event=0xc5/";

    assert_string_equal(groups_of("zen4", 0,
                                  "cycles\ncpu/cpu-cycles/\nr76\ncpu.cpu-cycles\nperf::cycles\n"
                                  "RAW:x rawcode=0x76\nref-cycles\ncpu/event=0x120,umask=1/"),
                        "cycles ref_cycles");
    assert_near(fixture_rate("cycles", "cpu0"), fixture_true_rate("r76", 0), 1e-9);
    assert_string_equal(groups_of("skylake-sp", 1, "branches:u\nrc4:u\nperf::branches:u"),
                        "branches_u");
    assert_string_equal(groups_of("alder-lake", 1, hybrid), "cycles branch_misses");
    assert_string_equal(groups_of("alder-lake", 7, hybrid), "cycles branch_misses");
    assert_string_equal(groups_of("neoverse", 1, "cycles\ncpu_cycles/long=0/\nr11"), "cycles");
    assert_string_equal(groups_of("big-little", 7, "instructions\ninst_retired"), "instructions");
    assert_string_equal(groups_of("power10", 1, "cycles\ncpu/cpu-cycles/"), "cycles");
}

TEST(a_formula_shares_the_counters_of_a_bundle)
{
    assert_null(
        strstr(groups_of("zen4", 0, "[bundles]\nipc\n[metrics]\nx = instructions / cycles"), "|"));
    assert_int_equal(simulated.open_now, 2 * 8);
}

TEST(what_a_driver_treats_differently_stays_apart)
{
    assert_string_equal(
        groups_of("zen4", 0, "cycles\nr76:u\nr76:H\ncpu/cpu-cycles,cmask=1,name=c/"),
        "cycles r76_u r76_H c");
    assert_string_equal(groups_of("power10", 1, "cycles\ncycles:uk"), "cycles cycles_uk");
    assert_string_equal(groups_of("neoverse", 1, "branches\nr21"), "branches r21");
    assert_string_equal(groups_of("z16", 1, "cycles:u\nr0:u"), "cycles_u r0_u");
}

static void start_upi(const char *release, const char *symbols)
{
    fixture_use("sapphire-rapids");
    fixture_write("sys/proc/sys/kernel/osrelease", release);
    fixture_write("sys/proc/kallsyms", symbols);
    fixture_start("[bundles]\nupi\n[dynamic]\nuncore_upi/event=1,name=a/\n"
                  "{uncore_upi_1/event=4/,uncore_upi_1/event=5/}\n"
                  "[metrics]\nall = uncore_upi@event\\=1@ / duration_time\n");
    fixture_wait(100);
    fixture_fetch();
}

static void check_that_only_link_0_counts(void)
{
    assert_string_equal(fixture_instances("bundle.upi.transmit"), "UPI0/0 UPI1/0");
    assert_true(isnan(fixture_value("bundle.upi.total.transmit", NULL)));
    assert_non_null(fixture_series("uncore_upi_0.a"));
    assert_null(fixture_series("uncore_upi_1.a"));
    assert_null(fixture_series("uncore_upi_1.event_4"));
    assert_null(fixture_series("metric.all"));
    assert_contains(fixture_problems(), "gives every link the registers of link 0");
}

TEST(upi_links_are_refused_where_the_driver_takes_them_for_link_0)
{
    start_upi("6.9.12-amd64", "0 T uncore_pmu_to_box\t[intel_uncore]\n");
    assert_string_equal(fixture_problems(), "");
    assert_true(fixture_value("bundle.upi.total.transmit", NULL) > 0);
    assert_non_null(fixture_series("uncore_upi_1.event_4"));
    start_upi("6.11.0-rc1", "");
    check_that_only_link_0_counts();
    start_upi("5.14.0-570.el9", "0 T _text\n0 t uncore_find_add_unit\t[intel_uncore]\n");
    check_that_only_link_0_counts();
}

TEST(a_yitian_memory_controller_is_never_opened)
{
    fixture_use("neoverse");
    fixture_write(PMUS "ali_drw_21000/type", "20");
    fixture_write(PMUS "ali_drw_21000/cpumask", "0");
    fixture_write(PMUS "ali_drw_21000/events/hif_wr", "config=0x1");
    fixture_write(PMUS "ali_drw_21000/events/hif_rd", "config=0x2");
    fixture_write(PMUS "ali_drw_21000/events/hif_rmw", "config=0x3");
    fixture_start("[bundles]\nmemory optional\n[dynamic]\nali_drw/hif_rd/\n");
    assert_string_equal(fixture_names(), "");
    assert_int_equal(simulated.opens, 0);
    assert_contains(fixture_problems(), "note 2: " OPTIONAL_PREFIX);
    assert_contains(fixture_problems(), "ali_drw_21000 would give wrong counts, as its driver");
}

TEST(a_client_memory_controller_is_read_before_it_can_wrap)
{
    const double wrap_seconds = 0x1p32 * 64 / 100e9;
    uint64_t reads;

    fixture_use("vm");
    fixture_write("sys/devices/system/cpu/modalias",
                  "cpu:type:x86,ven0000fam0006mod007E:feature:,0000");
    fixture_write(PMUS "uncore_imc/type", "20");
    fixture_write(PMUS "uncore_imc/cpumask", "0");
    fixture_write(PMUS "uncore_imc/events/data_reads", "config=0x1");
    fixture_start("[dynamic]\nuncore_imc/data_reads/\n");
    for (int i = 0; i < 10; i++) {
        reads = simulated.reads;
        fixture_wait((uint64_t)(1000 * wrap_seconds));
        assert_true(simulated.reads > reads);
    }
}

TEST(platform_energy_is_counted_on_the_socket_that_measures_it)
{
    fixture_use("sapphire-rapids");
    fixture_write(PMUS "power/events/energy-psys", "event=0x05");
    fixture_write(ZONES "0/name", "package-0");
    fixture_write(ZONES "1/name", "package-1");
    fixture_write(ZONES "2/name", "psys-1");
    fixture_start("[bundles]\npower optional\n");
    assert_string_equal(fixture_instances("bundle.power.platform"), "socket1");
    assert_string_equal(fixture_instances("ratio.power.platform_watts"), "socket1");
    assert_string_equal(fixture_instances("bundle.power.package"), "socket0 socket1");
    assert_near(fixture_rate("bundle.power.total.platform", NULL),
                fixture_true_rate("bundle.power.platform", 4), 1e-9);
    fixture_write(ZONES "2/name", "psys");
    fixture_reload("[bundles]\npower optional\n");
    assert_string_equal(fixture_instances("bundle.power.platform"), "socket0");
}

static uint64_t on_a_machine_up_for_longer(const struct encoding *encoding, uint64_t count)
{
    (void)encoding;
    return count + 1000000000;
}

TEST(a_migration_leaves_no_leap_however_small)
{
    const char *name = "hv_24x7.PM_PB_CYC_chip_1";
    double before;

    fixture_use("power9");
    fixture_write(SYSTEM_ID, "IBM,0278A1B2C");
    fixture_start("[dynamic]\nhv_24x7.PM_PB_CYC chip:1\n");
    fixture_rate(name, NULL);
    before = fixture_value(name, NULL);
    fixture_wait(1000);
    simulated.distort = on_a_machine_up_for_longer;
    fixture_write(SYSTEM_ID, "IBM,0278D3E4F");
    fixture_fetch();
    assert_true(isnan(fixture_value(name, NULL)));
    fixture_wait(1000);
    fixture_fetch();
    assert_near(fixture_value(name, NULL) - before, 2000 * fixture_true_rate(name, 0), 1e-3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_spellings_of_one_event_share_a_counter),
        FIXTURE_TEST(a_formula_shares_the_counters_of_a_bundle),
        FIXTURE_TEST(what_a_driver_treats_differently_stays_apart),
        FIXTURE_TEST(upi_links_are_refused_where_the_driver_takes_them_for_link_0),
        FIXTURE_TEST(a_yitian_memory_controller_is_never_opened),
        FIXTURE_TEST(a_client_memory_controller_is_read_before_it_can_wrap),
        FIXTURE_TEST(platform_energy_is_counted_on_the_socket_that_measures_it),
        FIXTURE_TEST(a_migration_leaves_no_leap_however_small),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
