/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From a line to its encodings, sub-events and CPUs, on described machines. */
#include "unit/fixture.h"

#include <linux/perf_event.h>

#include "common/text.h"

#define PMUS "sys/bus/event_source/devices/"

struct spelling_case {
    const char *line, *name;
    uint32_t type;
    uint64_t config, config1;
};

static void assert_encodings(const char *machine, const char *header,
                             const struct spelling_case *cases, size_t count)
{
    if (machine)
        fixture_use(machine);
    for (size_t i = 0; i < count; i++) {
        const struct encoding *encoding;

        fixture_start(pool_printf(&fixture.pool, "%s\n%s\n", header, cases[i].line));
        encoding = &fixture_evsel(cases[i].name)->encoding;
        assert_int_equal(encoding->type, cases[i].type);
        assert_int_equal(encoding->config[0], cases[i].config);
        assert_int_equal(encoding->config[1], cases[i].config1);
    }
}

#define ENCODINGS(machine, header, ...)                                                            \
    do {                                                                                           \
        static const struct spelling_case cases[] = {__VA_ARGS__};                                 \
        assert_encodings(machine, header, cases, COUNT_OF(cases));                                 \
    } while (0)

static void start(const char *machine, const char *lines)
{
    fixture_use(machine);
    simulated.free_types |= machine[0] == 'p' ? 3 << 11 : 1 << 9;
    fixture_start(pool_printf(&fixture.pool, "[dynamic]\n%s\n", lines));
}

TEST(terms_are_encoded_through_the_formats)
{
    ENCODINGS("skylake-sp", "[dynamic]", {"cpu.mem-loads", "cpu.mem_loads", 4, 0x1cd, 3},
              {"cpu.cpu_cycles", "cpu.cpu_cycles", 4, 0x3c, 0},
              {"cpu/mem-loads,ldlat=30/", "cpu.mem_loads_ldlat_30", 4, 0x1cd, 30},
              {"cpu/event=0x10,edge,cmask=10/", "cpu.event_0x10_edge_cmask_10", 4, 0x0a040010, 0},
              {"cpu/r3c,name=EVENT/", "EVENT", 4, 0x3c, 0},
              {"LLC-load-misses", "LLC_load_misses", 3, 0x10002, 0},
              {"uncore_iio_1/event=0x83,umask=4,ch_mask=1,fc_mask=7,name=in/", "in", 41,
               0x701000000483, 0},
              {"uncore_upi_0/event=2,umask=0x1ff,name=split/", "split", 30, 0x10000ff02, 0});
    ENCODINGS("zen4", "[dynamic]", {"cpu/event=0x1c0,name=wide/", "wide", 4, 0x1000000c0, 0},
              {"cpu.ref-cycles", "cpu.ref_cycles", 4, 0x100000120, 0});
    ENCODINGS("alder-lake", "[dynamic]",
              {"cpu_atom.topdown-retiring", "cpu_atom.topdown_retiring", 10, 0xc2, 0},
              {"cpu_core/LLC-loads/", "cpu_core.LLC_loads", 3, 0x400000002, 0},
              {"cpu_atom/r3c/", "cpu_atom.r3c", 10, 0x3c, 0});
}

TEST(every_config_word_can_be_set)
{
    fixture_use("zen4");
    fixture_write(PMUS "cpu/format/two", "config2:4-7");
    fixture_write(PMUS "cpu/format/three", "config3:63");
    fixture_start("[dynamic]\ncpu/event=1,two=9,three,name=x/\ncpu/event=1,two=16/\n");
    assert_int_equal(fixture_evsel("x")->encoding.config[2], 0x90);
    assert_int_equal(fixture_evsel("x")->encoding.config[3], UINT64_C(1) << 63);
    assert_contains(fixture_problems(),
                    "error 3: two=16 does not fit its field in cpu; use at most 0xf");
}

TEST(a_value_can_be_read_back_out_of_any_format)
{
    for (int round = 0; round < 2000; round++) {
        struct encoding encoding = {0};
        struct idset bits = {0};
        struct format format;
        uint64_t value, found = 0, position = 0;

        for (uint64_t n = 1 + random_below(4); n; n--) {
            uint64_t first = random_below(64);

            idset_add(&fixture.pool, &bits, first, first + random_below(64 - first));
        }
        assert_true(format_parse(
            pool_printf(&fixture.pool, "config1:%s", idset_format(&fixture.pool, &bits)), &format));
        value = random_below(UINT64_MAX) & format_highest(&format);
        format_fill(&format, value, &encoding);
        idset_each (bit, &bits)
            found |= (encoding.config[1] >> bit & 1) << position++;
        assert_int_equal(found, value);
        assert_int_equal(__builtin_popcountll(encoding.config[1]), __builtin_popcountll(value));
    }
}

TEST(libpfm_names_keep_their_masks_and_modifiers)
{
    fixture_use("skylake-sp");
#ifndef __x86_64__
    print_message("libpfm has Intel's events only when built for x86\n");
    skip();
#endif
    ENCODINGS(NULL, "[perf]", {"skx::L2_RQSTS:MISS:c=2", "skx__L2_RQSTS_MISS_c_2", 4, 0x2003f24, 0},
              {"rapl::RAPL_ENERGY_PKG node", "rapl__RAPL_ENERGY_PKG", 9, 2, 0},
              {"RAW:foo rawcode=0x1234", "RAW_foo", 4, 0x1234, 0});
    fixture_start(
        "[perf]\nskx::INSTRUCTIONS_RETIRED:u\nskx::L2_RQSTS:MISX\nperf::CONTEXT-SWICHES\n");
    assert_true(fixture_evsel("skx__INSTRUCTIONS_RETIRED_u")->encoding.flags & EXCLUDE_KERNEL);
    assert_contains(
        fixture_problems(),
        "error 3: 'skx::L2_RQSTS:MISX' has no unit mask or modifier 'MISX'; did you mean 'MISS'?");
    assert_contains(
        fixture_problems(),
        "error 4: unknown event 'perf::CONTEXT-SWICHES'; did you mean 'context-switches'?");
}

TEST(each_chip_is_a_sub_event_on_its_own_cpu)
{
    start("power9", "hv_24x7.PM_PB_CYC 4 chip:0\nhv_24x7.PM_PB_CYC 13 chip:1");
    assert_string_equal(fixture_names(), "hv_24x7.PM_PB_CYC_chip_0 hv_24x7.PM_PB_CYC_chip_1");
    assert_string_equal(fixture_instances("hv_24x7.PM_PB_CYC_chip_0"), "cpu4");
    assert_string_equal(fixture_instances("hv_24x7.PM_PB_CYC_chip_1"), "cpu13");
    assert_int_equal(fixture_evsel("hv_24x7.PM_PB_CYC_chip_1")->encoding.config[0], 0x8000010001);
}

TEST(one_mechanism_fills_every_parameter)
{
    ENCODINGS(
        "power9", "[dynamic]",
        {"hv_24x7.PM_PB_CYC2 chip:1", "hv_24x7.PM_PB_CYC2_chip_1", 11, 0x8800010001, 0},
        {"hv_24x7/PM_PB_CYC,chip=1/", "hv_24x7.PM_PB_CYC_chip_1", 11, 0x8000010001, 0},
        {"hv_24x7.HPM_PCYC core:3 domain:2 lpar:4", "hv_24x7.HPM_PCYC_domain_2_core_3", 11,
         0x9800030002, 0},
        {"hv_24x7.HPM_PCYC lpar:4 core:0 domain:3", "hv_24x7.HPM_PCYC_domain_3_core_0_lpar_4", 11,
         0x9800000003, 4},
        {"hv_24x7.VCPU_INST domain:4 vcpu:9 lpar:0xffff",
         "hv_24x7.VCPU_INST_domain_4_vcpu_9_lpar_65535", 11, 0x2000090004, 0xffff},
        {"hv_gpci.partition_hypervisor_queuing_times_time_waiting_for_entitlement partition_id:4",
         "hv_gpci.partition_hypervisor_queuing_times_time_waiting_for_entitlement_partition_id_4",
         12, 0x4000000e0, 0x808080000});
    fixture_write(PMUS "hv_gpci/format/later", "config2:0-7");
    fixture_write(PMUS "hv_gpci/events/new", "request=1,later=?");
    fixture_start("[dynamic]\nhv_gpci.new later:1,10-11\n");
    assert_string_equal(fixture_names(),
                        "hv_gpci.new_later_1 hv_gpci.new_later_10 hv_gpci.new_later_11");
}

TEST(no_chip_means_every_chip_and_no_core_every_physical_core)
{
    start("power10", "hv_24x7.PM_PAU_CYC");
    assert_string_equal(fixture_names(), "hv_24x7.PM_PAU_CYC_chip_0 hv_24x7.PM_PAU_CYC_chip_1 "
                                         "hv_24x7.PM_PAU_CYC_chip_2 hv_24x7.PM_PAU_CYC_chip_3");
    start("power9", "hv_24x7.HPM_PCYC domain:2");
    assert_int_equal(fixture.collector->series->outputs.count, 8);
    assert_string_equal(fixture_instances("hv_24x7.HPM_PCYC_domain_2_core_7"), "cpu0");
}

TEST(a_missing_or_wrong_parameter_is_named)
{
    static const char *const cases[][3] = {
        {"hv_24x7.HPM_PCYC core:1", "needs the parameter 'domain'", ""},
        {"hv_24x7.HPM_PCYC domain:3", "needs the parameter 'core'", ""},
        {"hv_24x7.HPM_PCYC domain:7 core:0", "domain:7 is out of range; use 1 to 6", ""},
        {"hv_24x7.HPM_PCYC domain:2 core:8", "core:8 is out of range; use 0 to 7", ""},
        {"hv_24x7.PM_PB_CYC chip:1-3", "chip:2 is out of range; use 0 to 1",
         "hv_24x7.PM_PB_CYC_chip_1"},
        {"hv_24x7.PM_PB_CYC chp:1", "did you mean 'chip'?", ""},
        {"hv_24x7.PM_PB_CYC chip:0-4000000000", "more than 4096 events", ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start("power9", cases[i][0]);
        assert_contains(fixture_problems(), cases[i][1]);
        assert_string_equal(fixture_names(), cases[i][2]);
    }
}

TEST(firmware_that_gives_no_answer_limits_no_chip)
{
    fixture_use("power9");
    fixture_write(PMUS "hv_24x7/interface/sockets", "1");
    fixture_write(PMUS "hv_24x7/interface/coresperchip", "1");
    fixture_start("[dynamic]\nhv_24x7.PM_PB_CYC chip:3\nhv_24x7.PM_PB_CYC2\n");
    assert_string_equal(fixture_names(), "hv_24x7.PM_PB_CYC_chip_3");
    assert_contains(fixture_problems(), "error 3: hv_24x7.PM_PB_CYC2 needs the parameter 'chip'");
}

TEST(cpus_are_numbers_and_not_positions)
{
    start("sparse",
          "cs\nr1 8\nr2 node\nr3 cpu_rr\nr4 cpu_rr\nr5 node_rr\nr6 node_rr\nr7 1\nr7 9-10");
    assert_string_equal(fixture_instances("cs"), "cpu0 cpu1 cpu2 cpu3 cpu8 cpu9 cpu10 cpu11");
    assert_string_equal(fixture_instances("r1"), "cpu8");
    assert_string_equal(fixture_instances("r2"), "cpu0 cpu8");
    assert_string_equal(fixture_instances("r4"), "cpu1");
    assert_string_equal(fixture_instances("r6"), "cpu1 cpu9");
    assert_string_equal(fixture_instances("r7"), "cpu1 cpu9 cpu10");
}

TEST(a_family_fans_out_to_its_own_boxes_once_a_socket)
{
    start("skylake-sp", "uncore_iio/event=0x83,name=in/");
    assert_string_equal(fixture_names(), "uncore_iio_0.in uncore_iio_1.in uncore_iio_2.in "
                                         "uncore_iio_3.in uncore_iio_4.in uncore_iio_5.in");
    assert_string_equal(fixture_instances("uncore_iio_5.in"), "cpu0 cpu4");
    assert_int_equal(fixture_evsel("uncore_iio_5.in")->encoding.flags, 0);
}

TEST(a_package_is_never_counted_twice_without_a_word)
{
    start("skylake-sp", "power.energy-pkg cpu\npower.energy-ram 0-1");
    assert_string_equal(fixture_instances("power.energy_pkg"), "cpu0 cpu4");
    assert_contains(fixture_problems(), "warning 2: power counts for a whole package");
    assert_contains(fixture_problems(), "warning 3: several of these CPUs share power's counters");
}

TEST(two_lines_do_not_count_a_package_twice_without_a_word)
{
    start("skylake-sp", "power.energy-pkg\npower.energy-pkg 1");
    assert_contains(fixture_problems(), "warning 3: several of these CPUs share power's counters");
    start("skylake-sp", "power.energy-pkg 1\npower.energy-pkg 5\npower.energy-pkg 1");
    assert_string_equal(fixture_problems(), "");
}

TEST(a_box_of_one_socket_is_opened_on_that_socket)
{
    start("zen4", "amd_umc_2/event=1,name=a/ node\namd_umc_2/event=2,name=b/ 1");
    assert_string_equal(fixture_instances("a"), "cpu4");
    assert_contains(fixture_problems(), "not on every CPU; remove the CPU option");
    assert_string_equal(fixture_instances("b"), "cpu1");
    assert_int_equal(fixture_evsel("b")->cpus->at[0].cpu, 4);
}

TEST(a_generic_event_is_one_metric_over_both_core_types)
{
    const operand_list *operands;

    fixture_use("alder-lake");
    fixture_start("[perf]\ncycles\n[dynamic]\ncpu_atom/r3c/\ncpu_core/r3c/ 5\ncpu/event=1/\n");
    operands = &fixture_series("cycles")->output->operands;
    assert_string_equal(fixture_instances("cycles"), "cpu0 cpu1 cpu2 cpu3 cpu4 cpu5 cpu6 cpu7");
    assert_int_equal(operands->at[0].evsel->encoding.config[0] ^
                         operands->at[1].evsel->encoding.config[0],
                     (UINT64_C(4) ^ 10) << 32);
    assert_string_equal(fixture_instances("cpu_atom.r3c"), "cpu4 cpu5 cpu6 cpu7");
    assert_contains(fixture_problems(), "error 5: the event's PMU does not serve the listed CPUs");
    assert_contains(fixture_problems(),
                    "error 6: event codes differ between this machine's core types");
}

static int refuse_on_atom(const struct open_request *request, size_t group_size)
{
    (void)group_size;
    return request->encoding->type == PERF_TYPE_HW_CACHE && request->cpu >= 4 ? ENOENT : 0;
}

TEST(an_event_that_one_core_type_lacks_has_the_other_s_instances)
{
    simulated.refuse = refuse_on_atom;
    start("alder-lake", "node-loads");
    assert_string_equal(fixture_instances("node_loads"), "cpu0 cpu1 cpu2 cpu3");
    assert_contains(fixture_problems(),
                    "warning 2: node_loads, on some CPUs: the kernel will not open it on cpu_atom");
}

TEST(rapl_names_are_in_stock_s_units)
{
    start("skylake-sp",
          "RAPL:PACKAGE_ENERGY node\nRAPL:THERMAL_SPEC node\nRAPL:MAXIMUM_POWER node\n"
          "RAPL:MINIMUM_POWER node\nRAPL:PP1_ENERGY node");
    assert_near(fixture_rate("RAPL_PACKAGE_ENERGY", "cpu4"),
                fixture_true_rate("RAPL_PACKAGE_ENERGY", 4) * 1000 / 0x1p32, 1e-9);
    assert_near(fixture_value("RAPL_THERMAL_SPEC", "cpu4"), 205000, 0);
    assert_near(fixture_value("RAPL_MAXIMUM_POWER", "cpu0"), 413000, 0);
    assert_contains(fixture_problems(), "error 5: powercap does not give RAPL:MINIMUM_POWER for "
                                        "package 0, as Linux's RAPL driver exports no minimum");
    assert_contains(fixture_problems(), "error 6: this CPU does not measure RAPL:PP1_ENERGY");
}

TEST(no_call_is_made_on_a_cpu_that_the_agent_must_leave_alone)
{
    start("skylake-sp",
          "cs\nr1 node\nr2 cpu_rr\nuncore_imc_0.cas_count_read\nr3 0\n[agent]\ncpus = 1-4");
    fixture_fetch();
    assert_string_equal(fixture_instances("cs"), "cpu1 cpu2 cpu3 cpu4");
    assert_string_equal(fixture_instances("r1"), "cpu1 cpu4");
    assert_string_equal(fixture_instances("uncore_imc_0.cas_count_read"), "cpu4");
    assert_contains(fixture_problems(),
                    "error 6: r3 would run on CPU 0, which [agent] cpus leaves out");
    start("power9", "hv_24x7.PM_PB_CYC chip:0\n[agent]\ncpus = 1-4");
    assert_string_equal(fixture_instances("hv_24x7.PM_PB_CYC_chip_0"), "cpu1");
    assert_int_equal(simulated.calls_on[0] + simulated.calls_on[5], 0);
    start("power9", "cs\n[agent]\ncpus = 500");
    assert_contains(fixture_problems(), "error 0: [agent] cpus allows no CPU that is online");
}

TEST(a_level_is_not_served_as_a_counter)
{
    fixture_use("sparse");
    fixture_write(PMUS "msr/events/margin", "event=7");
    fixture_write(PMUS "msr/events/margin.snapshot", "1");
    fixture_start("[dynamic]\nmsr.margin\n");
    assert_contains(fixture_problems(), "error 2: msr/margin/ is a level and not a count");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(terms_are_encoded_through_the_formats),
        FIXTURE_TEST(every_config_word_can_be_set),
        FIXTURE_TEST(a_value_can_be_read_back_out_of_any_format),
        FIXTURE_TEST(libpfm_names_keep_their_masks_and_modifiers),
        FIXTURE_TEST(each_chip_is_a_sub_event_on_its_own_cpu),
        FIXTURE_TEST(one_mechanism_fills_every_parameter),
        FIXTURE_TEST(no_chip_means_every_chip_and_no_core_every_physical_core),
        FIXTURE_TEST(a_missing_or_wrong_parameter_is_named),
        FIXTURE_TEST(firmware_that_gives_no_answer_limits_no_chip),
        FIXTURE_TEST(cpus_are_numbers_and_not_positions),
        FIXTURE_TEST(a_family_fans_out_to_its_own_boxes_once_a_socket),
        FIXTURE_TEST(a_package_is_never_counted_twice_without_a_word),
        FIXTURE_TEST(two_lines_do_not_count_a_package_twice_without_a_word),
        FIXTURE_TEST(a_box_of_one_socket_is_opened_on_that_socket),
        FIXTURE_TEST(a_generic_event_is_one_metric_over_both_core_types),
        FIXTURE_TEST(an_event_that_one_core_type_lacks_has_the_other_s_instances),
        FIXTURE_TEST(rapl_names_are_in_stock_s_units),
        FIXTURE_TEST(no_call_is_made_on_a_cpu_that_the_agent_must_leave_alone),
        FIXTURE_TEST(a_level_is_not_served_as_a_counter),
    };

    return cmocka_run_group_tests_name("events", tests, NULL, NULL);
}
