/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader of the vendors' tables, on small tables that the tests write. */
#include "unit/fixture.h"

#include <inttypes.h>

#include "common/text.h"
#include "machine/cpuid.h"

#define PMUS "sys/bus/event_source/devices/"
#define CONFIG "[agent]\ntables = tables\n[dynamic]\n"
#define ONE(name, code) "[{\"EventName\": \"" name "\", \"EventCode\": \"" code "\"}]"

static void use_skylake(const char *events)
{
    fixture_use("skylake-sp");
    fixture_write("tables/x86/mapfile.csv", "GenuineIntel-6-55,v1,sky,core\n");
    fixture_write("tables/x86/sky/events.json", events);
}

static uint64_t code_of(const char *name)
{
    return fixture_evsel(name)->encoding.config[0];
}

static const char *id_of_machine(void)
{
    struct machine machine;
    const char *id;

    machine_init(&machine);
    id = cpuid_read(&fixture.pool, &machine, machine.cores.at[0]);
    machine_free(&machine);
    return id ?: "none";
}

TEST(the_cpu_id_is_spelled_as_perf_spells_it)
{
    static const char *const cases[][4] = {
        {"skylake-sp", "cpuinfo",
         "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel name\t: 7\nmodel\t\t: 85\nstepping\t: "
         "11\n",
         "GenuineIntel-6-55-B"},
        {"zen4", "cpuinfo",
         "vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t\t: 17\nstepping\t: 1\n",
         "AuthenticAMD-25-11-1"},
        /* That of another CPU than sysfs describes. */
        {"zen4", "cpuinfo",
         "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nstepping\t: 4\n",
         "AuthenticAMD-25-11"},
        {"power10", "cpuinfo", "cpu\t\t: POWER10\nrevision\t: 2.0 (pvr 0080 0200)\n", "0x00800200"},
        {"power10", "cpuinfo", "vendor_id\t: GenuineIntel\nrevision\t: (pvr 0\n", "none"},
        {"big-little", "cpuinfo", "mvendorid\t: 0x5b7\nmarchid\t\t: 0x0\nmimpid\t\t: 0x0\n",
         "0x5b7-0x0-0x0"},
        {"big-little", "sysinfo",
         "Manufacturer:  IBM\nType:  3931\nModel Capacity: 7\nModel:   704    A01\n",
         "IBM,3931,704,A01"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_use(cases[i][0]);
        fixture_write(pool_printf(&fixture.pool, "sys/proc/%s", cases[i][1]), cases[i][2]);
        assert_string_equal(id_of_machine(), cases[i][3]);
    }
    fixture_write("sys/proc/service_levels",
                  "VM: z/VM 7.2\nCPU-MF: Counter facility: version=3.7 authorization=002f\n"
                  "CPU-MF: Sampling facility: min_rate=20800 max_rate=170388400\n");
    assert_string_equal(id_of_machine(), "IBM,3931,704,A01,3.7,002f");
    setenv("PERF_CPUID", "Any-1-2", 1);
    assert_string_equal(id_of_machine(), "Any-1-2");
}

static const char *directory_for(const char *cpuid)
{
    struct table_reader reader = {.problems.pool = &fixture.pool};
    text_list architectures = mapfile_architectures(
        &reader, &fixture.pool, pool_printf(&fixture.pool, "%s/tables", fixture.directory));
    const char *path = mapfile_find(&reader, &fixture.pool, &architectures, cpuid).path;

    return path ? strrchr(path, '/') + 1 : "none";
}

TEST(the_first_row_that_matches_the_whole_id_wins)
{
    static const char *const cases[][2] = {{"V-6-55-4", "early"},
                                           {"V-6-55-B", "late"},
                                           {"V-6-55", "none"},
                                           {"V-6-8F-8", "plain"},
                                           {"V-6-8F", "plain"},
                                           {"V-6-8FF-1", "none"},
                                           {"XV-6-8F-8", "none"},
                                           {"W-25-1-1", "narrow"},
                                           {"W-25-11-1", "wide"},
                                           {"0x00000000410fd4f0", "r0p0"},
                                           {"0x00000000410fd4ff", "r0p0"},
                                           {"0x00000000411fd4f1", "r0p0"},
                                           {"0x00000000411fd4f2", "r1p2"},
                                           {"0x00000000412fd4f0", "r1p2"},
                                           {"0x00000000410fd4e0", "none"},
                                           {"0x00800200", "ten"},
                                           {"0x008002000", "none"}};

    fixture_write(
        "tables/x86/mapfile.csv",
        "\xef\xbb\xbf"
        "Family-model,Version,Filename,EventType\r\n# a, comment\r\n\r\n"
        "V-6-55-[0-4],v1,early,core\r\n\"V-6-55-[5-9A-F]\",v1, late ,core\r\n,,,\r\n"
        "V-6-8F,v1,plain,core\nW-25-[0-9],v1,narrow,core\nW-25-[[:xdigit:]]+,v1,wide,core");
    fixture_write("tables/arm64/mapfile.csv",
                  "0x00000000411fd4f2,v1,arm/r1p2,core\n0x00000000410fd4f0,v1,arm/r0p0,core\n");
    fixture_write("tables/powerpc/mapfile.csv", "# POWER\r0x0080[[:xdigit:]]{4},1,ten,core\r");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(directory_for(cases[i][0]), cases[i][1]);
}

TEST(a_damaged_row_gives_its_cpus_no_other_tables)
{
    fixture_write("tables/x86/mapfile.csv",
                  "V-6-(97,v1,hybrid,core\nV-6-8F,v1,server,core\nW-25-[0-9,v1,narrow,core\n"
                  "W-25-[[:xdigit:]]+,v1,wide,core\nX-((1{999}){999}){999},v1,slow,core\n"
                  "W-26-[[:xdigit:]]+,v1,next,core\n");
    assert_string_equal(directory_for("V-6-8F-8"), "server");
    assert_string_equal(directory_for("W-25-1-1"), "none");
    assert_string_equal(directory_for("W-26-1-1"), "next");
}

static const char *spell(uint64_t number)
{
    switch (random_below(4)) {
    case 0:
        return pool_printf(&fixture.pool, "\"%" PRIu64 "\"", number);
    case 1:
        return pool_printf(&fixture.pool, "\"0X%04" PRIX64 "\"", number);
    case 2:
        return pool_printf(&fixture.pool, "\"0x%" PRIx64 ", 0xbb\"", number);
    default:
        return pool_printf(&fixture.pool, "%" PRIu64, number);
    }
}

TEST(each_field_lands_in_its_own_bits)
{
    enum {
        EVENTS = 200
    };
    static const struct {
        const char *key;
        int shift, width;
    } fields[] = {{"EventCode", 0, 8},  {"UMask", 8, 8},   {"EdgeDetect", 18, 1},
                  {"AnyThread", 21, 1}, {"Invert", 23, 1}, {"CounterMask", 24, 8}};
    uint64_t expected[EVENTS][2] = {{0}};
    text_list records = {0}, lines = {0};

    for (int n = 0; n < EVENTS; n++) {
        const char *record = pool_printf(&fixture.pool, "{\"EventName\": \"E.N%d\"", n);

        for (size_t i = 0; i < COUNT_OF(fields); i++) {
            /* Event 0 has pseudo events. */
            uint64_t value = random_below(1U << fields[i].width) | (i == 0);

            if (i && !random_below(3))
                continue;
            expected[n][0] |= value << fields[i].shift;
            record =
                pool_printf(&fixture.pool, "%s, \"%s\": %s", record, fields[i].key, spell(value));
        }
        if ((expected[n][1] = random_below(2) * random_below(UINT64_C(1) << 62)))
            record = pool_printf(&fixture.pool, "%s, \"MSRIndex\": %s, \"MSRValue\": %s", record,
                                 spell(0x1a6 + random_below(2)), spell(expected[n][1]));
        list_add(&fixture.pool, &records, record);
        list_add(&fixture.pool, &lines, pool_printf(&fixture.pool, "e.n%d", n));
    }
    use_skylake(
        pool_printf(&fixture.pool, "[%s}]", text_join(&fixture.pool, &records, "},\n", SIZE_MAX)));
    fixture_start(pool_printf(&fixture.pool, "[agent]\ncpus = 0\n" CONFIG "%s\n",
                              text_join(&fixture.pool, &lines, "\n", SIZE_MAX)));
    for (int n = 0; n < EVENTS; n++)
        assert_memory_equal(fixture_evsel(lines.at[n])->encoding.config, expected[n],
                            sizeof(expected[n]));
}

TEST(a_damaged_file_costs_only_itself)
{
    static const char *const cases[][2] = {
        {"[\n{\"EventName\": \"lost\",\n", "bad.json:3: the table is damaged (unexpected end"},
        {"", "bad.json:1: the table is damaged"},
        {"{\"EventName\": \"lost\"}", "it is not an array"},
        {"[]\n" ONE("lost", "1"), "bad.json:2: the table is damaged (text follows the array"},
        {"[{}\n{\"EventName\": \"lost\"}]", "bad.json:2: the table is damaged (a ','"},
        {"<html>", "the table is damaged"},
    };

    use_skylake("\xef\xbb\xbf\r\n" ONE("kept", "0x11") "\r\n");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_write("tables/x86/sky/bad.json", cases[i][0]);
        fixture_start(CONFIG "kept\nlost\n");
        assert_string_equal(fixture_names(), "kept");
        assert_contains(fixture_problems(), "error 5: unknown event 'lost'");
        assert_contains(fixture.collector->events->problems.list.at[1].text, cases[i][1]);
    }
}

TEST(a_damaged_entry_is_refused_and_never_guessed_at)
{
    static const char *const cases[][2] = {
        {"\"UMask\": \"0xZZ\"", "its UMask, '0xZZ', is not a number"},
        {"\"UMask\": \"\"", "is not a number"},
        {"\"UMask\": \"1 2\"", "is not a number"},
        {"\"UMask\": null", "is not a number"},
        {"\"CounterMask\": [1]", "is not a number"},
        {"\"Invert\": -1", "is not a number"},
        {"\"UMask\": \"0x100\"", "needs umask=0x100, which this kernel's cpu does not take"},
        {"\"FCMask\": \"1\"", "needs fc_mask=0x1"},
        {"\"MSRIndex\": \"0x123\", \"MSRValue\": \"1\"", "the register 0x123, which is unknown"},
        {"\"MSRValue\": \"1\"", "which is unknown"},
        {"\"ArchStdEvent\": \"GONE\"", "lack its ArchStdEvent"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        use_skylake(
            pool_printf(&fixture.pool,
                        "[1, null, [], {}, {\"EventName\": \"bad\", \"EventCode\": \"1\", %s},"
                        "{\"EventName\": \"good\", \"EventCode\": \"2\"}]",
                        cases[i][0]));
        fixture_start(CONFIG "bad\ngood\n");
        assert_string_equal(fixture_names(), "good");
        assert_contains(fixture_problems(), cases[i][1]);
    }
}

TEST(each_arm_core_type_has_its_own_tables)
{
    fixture_use("big-little");
    fixture_write("sys/devices/system/cpu/cpu0/regs/identification/midr_el1", "0x00000000410fd034");
    fixture_write("sys/devices/system/cpu/cpu4/regs/identification/midr_el1", "0x00000000410fd082");
    fixture_write("tables/arm64/mapfile.csv", "0x00000000410fd030,v1,arm/little,core\n"
                                              "0x00000000410fd080,v1,arm/big,core\n");
    fixture_write(
        "tables/arm64/common.json",
        "[{\"EventName\": \"BOTH\", \"EventCode\": \"0x70\", \"BriefDescription\": \"Std\"}]");
    fixture_write("tables/arm64/arm/little/a.json", "[{\"ArchStdEvent\": \"both\"}]");
    fixture_write("tables/arm64/arm/little/b.json", ONE("own", "0xc1"));
    fixture_write("tables/arm64/arm/big/a.json", "[{\"ArchStdEvent\": \"BOTH\"}]");
    fixture_write("tables/arm64/arm/big/b.json", ONE("big_only", "0xc2"));
    fixture_write("sys/devices/system/cpu/online", "0-3");
    fixture_start(CONFIG "both\nown\nbig_only optional\n");
    assert_string_equal(fixture_names(), "both own");
    for (int cpu = 4; cpu < 8; cpu++)
        fixture_hotplug(cpu, true, pool_printf(&fixture.pool, "0-%d", cpu), true);
    fixture_wait(1000);
    assert_string_equal(fixture_instances("both"), "cpu0 cpu1 cpu2 cpu3 cpu4 cpu5 cpu6 cpu7");
    assert_string_equal(fixture_instances("own"), "cpu0 cpu1 cpu2 cpu3");
    assert_string_equal(fixture_instances("big_only"), "cpu4 cpu5 cpu6 cpu7");
    assert_int_equal(code_of("both"), 0x70);
    assert_contains(fixture_series("both")->help, "Std\n");
}

TEST(a_system_event_needs_its_pmu_s_identifier)
{
    fixture_use("neoverse");
    fixture_write("tables/arm64/mapfile.csv", "");
    fixture_write("tables/arm64/arm/cmn/sys/cmn.json",
                  "[{\"EventName\": \"hit\", \"EventidCode\": \"6\", \"NodeType\": \"5\","
                  " \"Unit\": \"arm_cmn\", \"Compat\": \"(434|43c).*\"}]");
    fixture_write(PMUS "arm_cmn_0/identifier", "43c02");
    fixture_start(CONFIG "hit\n");
    assert_int_equal(code_of("hit"), 0x60005);
    fixture_write(PMUS "arm_cmn_0/identifier", "143c02");
    fixture_reload(CONFIG "hit\n");
    assert_null(fixture_series("hit"));
}

TEST(tables_are_read_again_at_a_reload_and_not_at_hotplug)
{
    use_skylake(ONE("x", "0x11"));
    fixture_start(CONFIG "x\n");
    assert_int_equal(fixture.collector->machine.tables.all.pool.bytes, 0);
    fixture_write("tables/x86/sky/events.json", ONE("x", "0x22"));
    fixture_hotplug(7, false, "0-6", true);
    fixture_wait(1000);
    assert_string_equal(fixture_instances("x"), "cpu0 cpu1 cpu2 cpu3 cpu4 cpu5 cpu6");
    assert_int_equal(code_of("x"), 0x11);
    fixture_reload(CONFIG "x\n");
    assert_int_equal(code_of("x"), 0x22);
}

TEST(pmus_are_matched_by_name_as_in_perf)
{
    static const struct {
        const char *name, *unit;
        bool matches;
    } cases[] = {
        {"uncore_imc_10", "imc", true},
        {"uncore_pcu", "pcu", true},
        {"uncore_imc_free_running_0", "imc", false},
        {"uncore_imc_free_running_0", "imc_free_running_0", true},
        {"uncore_imc_free_running_1", "imc_free_running_0", false},
        {"uncore_cbox_10", "cbox_1", false},
        {"uncore_hac_cbox_0", "uncore_cbox", false},
        {"smmuv3_pmcg_27ffe0202", "smmuv3_pmcg", true},
        {"cpum_cf", "cpum", false},
        {"imx8_ddr0", "imx8_ddr", true},
        {"hisi_sccl13_ddrc2", "hisi_sccl,ddrc", true},
        {"hisi_sccl1_l3c0", "hisi_sccl,ddrc", false},
        {"cpu", "", false},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_int_equal(pmu_name_is_of_unit(cases[i].name, cases[i].unit), cases[i].matches);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_cpu_id_is_spelled_as_perf_spells_it),
        FIXTURE_TEST(the_first_row_that_matches_the_whole_id_wins),
        FIXTURE_TEST(a_damaged_row_gives_its_cpus_no_other_tables),
        FIXTURE_TEST(each_field_lands_in_its_own_bits),
        FIXTURE_TEST(a_damaged_file_costs_only_itself),
        FIXTURE_TEST(a_damaged_entry_is_refused_and_never_guessed_at),
        FIXTURE_TEST(each_arm_core_type_has_its_own_tables),
        FIXTURE_TEST(a_system_event_needs_its_pmu_s_identifier),
        FIXTURE_TEST(tables_are_read_again_at_a_reload_and_not_at_hotplug),
        FIXTURE_TEST(pmus_are_matched_by_name_as_in_perf),
    };

    return cmocka_run_group_tests_name("tables", tests, NULL, NULL);
}
