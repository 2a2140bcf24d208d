/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The config language, and the ways in which people type and save it. */
#include "unit/fixture.h"

#include <ctype.h>

#include "common/text.h"
#include "config/ini.h"

/* Everything that a config decides, as one text. */
static const char *outcome(const char *config)
{
    const char *text;

    fixture_start(config);
    text = fixture_groups(0);
    list_each (series, &fixture.collector->series->outputs)
        text = pool_printf(&fixture.pool, "%s\n%s: %s", text, (*series)->name,
                           (*series)->refusal ?: fixture_instances((*series)->name));
    return pool_printf(&fixture.pool, "%s\n%s", text, fixture_problems());
}

/* '~' stands for blanks, and what follows '^' is a keyword, whose case is free. */
static const char *retype(const char *line)
{
    char *typed = pool_alloc(&fixture.pool, strlen(line) + 1, 4), *end = typed;

    for (bool shout = false; *line; line++) {
        if (*line == '^' || *line == '~')
            shout = *line == '^' && random_below(2);
        if (*line == '~')
            end = stpcpy(end, PICK(" ", "\t", "  \t", "\xc2\xa0"));
        else if (*line != '^')
            *end++ = (char)(shout ? toupper(*line) : *line);
    }
    return typed;
}

TEST(typing_and_saving_habits_change_nothing)
{
    static const char *const lines[] = {
        "[foo,~\"bar\"~perf]",
        "perf::cs~^cpu_rr",
        "perf::faults~^node",
        "RAW:foo~^rawcode=0x1a",
        "[^dynamic]",
        "hv_24x7.PM_PB_CYC~4~^chip:0",
        "software.cpu-clock~0-1,3",
        "{r1,r2}",
        "[sum:^derived]",
        "missing",
        "||",
        "perf::faults~^node~0.5",
        "[^agent]",
        "^cpus~=~0-7",
        "[^bundles]",
        "os~^optional",
    };
    const char *clean, *config = "";

    fixture_use("power9");
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        config = pool_printf(&fixture.pool, "%s%s\n", config, retype(lines[i]));
    clean = outcome(config);
    assert_contains(
        clean, "hv_24x7.PM_PB_CYC_chip_0: cpu4\nsoftware.cpu_clock: cpu0 cpu1 cpu3\nr1: cpu0 cpu1");
    assert_contains(clean, "derived.sum: cpu0\n");
    assert_string_equal(fixture_problems(), "");
    for (int round = 0; round < 100; round++) {
        const char *ending = PICK("\n", "\r\n", "\r", "\r\r\n");
        const char *long_comment =
            pool_printf(&fixture.pool, " # %0*d r9", (int)random_below(100000), 0);

        config = PICK("", "\xef\xbb\xbf");
        for (size_t i = 0; i < COUNT_OF(lines); i++)
            for (uint64_t copies = 1 + (random_below(5) == 0); copies; copies--)
                config = pool_printf(&fixture.pool, "%s%s%s%s%s%s%s", config, ending,
                                     PICK("", "", "[]", "# [dynamic]", "; r9"), ending,
                                     PICK("", "    ", "\t"), retype(lines[i]),
                                     PICK("", " ", " # it's \"so\"", "#", " ; note", long_comment));
        assert_string_equal(outcome(config), clean);
    }
}

TEST(the_first_matching_static_section_is_used_with_its_repeats)
{
    fixture_use("vm");
    fixture_start(
        "[none]\nr1\n[other perf]\nperf::cs\n[perf]\nperf::faults\n[dynamic]\nmigrations\n"
        "[other, perf]\nperf::task-clock\n");
    assert_string_equal(fixture_names(), "perf__cs perf__task_clock migrations");
    assert_contains(fixture_problems(),
                    "note 5: [perf] matches too, but only the first match, [other perf], is used");
}

TEST(a_header_of_any_length_keeps_its_last_name)
{
    fixture_use("vm");
    fixture_start(pool_printf(&fixture.pool, "[a%0400d perf]\ncs\n", 0));
    assert_string_equal(fixture_names(), "cs");
}

TEST(a_long_setting_arrives_whole)
{
    const char *cpus = "";

    for (int i = 0; i < 200; i++)
        cpus = pool_printf(&fixture.pool, "%s%d,", cpus, 100 + 2 * i);
    fixture_use("sparse");
    fixture_start(pool_printf(&fixture.pool, "[agent]\ncpus = %s 9\n[dynamic]\ncs\n", cpus));
    assert_string_equal(fixture_instances("cs"), "cpu9");
}

static void keep_setting(void *kept, struct origin origin, const char *key, char *value)
{
    list_add(&fixture.pool, (text_list *)kept,
             pool_printf(&fixture.pool, "%d <%s> <%s>", origin.line, key ?: "", value ?: ""));
}

static const char *settings_in(const char *lines)
{
    struct problems problems = {.pool = &fixture.pool};
    struct line_reader reader;
    text_list kept = {0};

    fixture_write("perfevent.conf", lines);
    assert_int_equal(lines_open(&reader, fixture.config_path, &problems), 0);
    ini_read_section(&reader, keep_setting, &kept);
    return text_join(&fixture.pool, &kept, "\n", SIZE_MAX);
}

TEST(a_value_is_whole_however_long_and_whatever_it_holds)
{
    for (int round = 0; round < 500; round++) {
        const char *value = "";

        for (uint64_t n = random_below(400); n; n--)
            value = pool_printf(&fixture.pool, "%s%s", value,
                                PICK("x", " ", "\t", ";", "#", "|", "=", ":", "[", "]"));
        assert_string_equal(
            settings_in(pool_printf(&fixture.pool, "a = \"%s\"\nno value %0300d\nb=\n", value, 0)),
            pool_printf(&fixture.pool, "1 <a> <\"%s\">\n2 <> <>\n3 <b> <>", value));
    }
}

TEST(a_key_too_long_for_inih_is_refused_and_never_cut)
{
    assert_string_equal(settings_in(pool_printf(&fixture.pool, "%0196d = 1", 0)),
                        pool_printf(&fixture.pool, "1 <%0196d> <1>", 0));
    fixture_use("vm");
    fixture_start(
        pool_printf(&fixture.pool, "[agent]\ncpus%0300d = 0\ncpus = 1\n[dynamic]\ncs\n", 0));
    assert_contains(fixture_problems(), "error 2: 'cpus000");
    assert_contains(fixture_problems(), "with a shorter key");
    assert_string_equal(fixture_instances("cs"), "cpu1");
}

TEST(a_colon_ends_a_key_unless_an_equals_sign_clearly_does)
{
    static const char *const cases[][2] = {
        {"cpus: 0-3", "1 <cpus> <0-3>"},
        {"events:cpu/event=1/", "1 <events> <cpu/event=1/>"},
        {"sum:skx::L2_RQSTS:MISS:c=2", "1 <sum> <skx::L2_RQSTS:MISS:c=2>"},
        {"hwcounters.foo:u = cs:u", "1 <hwcounters.foo:u> <cs:u>"},
        {"hwcounters.foo:u=cs:u", "1 <hwcounters.foo:u> <cs:u>"},
        {"hwcounters.perf::cs = cs", "1 <hwcounters.perf::cs> <cs>"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(settings_in(cases[i][0]), cases[i][1]);
    fixture_use("vm");
    fixture_write("bundles/own.conf", "[variant any]\nhwcounters.foo:u = cs:u\n");
    fixture_start("[bundles]\nown\n");
    assert_string_equal(fixture_names(), "foo_u");
    assert_true(fixture_evsel("foo_u")->encoding.flags & EXCLUDE_KERNEL);
}

TEST(optional_excuses_a_cpu_that_the_machine_lacks)
{
    fixture_use("vm");
    fixture_start("[dynamic]\ncs 0,99 optional\nfaults 0,99\n");
    assert_string_equal(fixture_instances("cs"), "cpu0");
    assert_contains(fixture_problems(), "note 2: CPU 99 does not exist");
    assert_contains(fixture_problems(), "error 3: CPU 99 does not exist");
}

TEST(a_bad_line_costs_only_itself_and_is_named_once)
{
    static const char *const cases[][2] = {
        {"context-swiches", "did you mean 'context-switches'?"},
        {"software.page-fualts", "did you mean 'page-faults'?"},
        {"hv_24x7.PM_PB_CY chip:0", "did you mean 'PM_PB_CYC'?"},
        {"hv24x7.PM_PB_CYC", "did you mean 'hv_24x7'?"},
        {"faults nod", "did you mean 'node'?"},
        {"faults cpu0", "write the CPUs alone, as 0"},
        {"faults cycles", "separate events with commas"},
        {"ipc", "move the line under [bundles]"},
        {"faults 99", "CPU 99 does not exist"},
        {"faults 3-1", "neither a CPU list nor a scale"},
        {"page\xe2\x80\x93"
         "faults",
         "not plain ASCII"},
        {"cycles:z", "has no unit mask or modifier 'z'; check"},
        {"cpu/r1/z", "unknown modifier"},
        {"cpu/event=1", "closing '/' is missing"},
        {"cpu/evnt=1/", "did you mean 'event'?"},
        {"cpu/event=zz/", "is not a number"},
        {"{r1,{r2}}", "cannot be nested"},
        {"{r1,r2", "closing '}' is missing"},
        {"RAW:foo", "has no code"},
        {"RAW:foo rawcode=xyz", "not a 64-bit hexadecimal number"},
        {"RAPL:PACKAGE_ENERGY", "no PMU 'power'"},
        {"||", "outside a [NAME:derived] section"},
        {"faults/name=cs/", "clashes with 'cs' from line 2"},
        {"faults/name=cs.value/", "clashes with 'cs' from line 2"},
        {"faults/name=a..b/", "empty part"},
        {"sched:sched_switch", "mount tracefs"},
    };

    fixture_use("power9");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *problems;

        fixture_start(pool_printf(&fixture.pool, "[dynamic]\ncs\n%s\nmigrations\n", cases[i][0]));
        assert_contains(problems = fixture_problems(), cases[i][1]);
        assert_ptr_equal(strstr(problems, "error 3: "), problems);
        assert_null(strchr(problems, '\n'));
        assert_contains(problems, "; ");
        assert_string_equal(fixture_names(), "cs migrations");
    }
}

TEST(bad_headers_and_settings_are_named)
{
    static const char *const cases[][2] = {
        {"faults\n", "error 1: 'faults' comes before any section header"},
        {"[dynamc]\nfaults\n",
         "error 1: unknown section [dynamc], so its lines are ignored; did you mean [dynamic]?"},
        {"[dynamic\nfaults\n", "error 1: '[dynamic' is not a header"},
        {"[x:derive]\nfaults\n", "error 1: the header [x:derive] is not understood"},
        {"[active:derived]\ncs\n", "error 1: the name 'derived.active' is the agent's own"},
        {"[agent]\ncpu = 1\n", "error 2: unknown setting 'cpu'; did you mean 'cpus'?"},
        {"[agent]\ncpus 1\n", "error 2: 'cpus 1' is not a setting"},
        {"[agent]\ncpus = all\n", "error 2: 'all' is not a CPU list"},
        {"[bundles]\nipx\n", "error 2: unknown bundle 'ipx'; did you mean 'ipc'?"},
        {"[agent]\nrotation = 100\n", "error 2: '100' is not a usable interval"},
        {"[agent]\nrotation = 0ms\n", "error 2: '0ms' is not a usable interval"},
        {"[cgroups]\nevents = cs\n", "error 1: [cgroups] names no cgroups"},
    };

    fixture_use("vm");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_start(pool_printf(&fixture.pool, "%s[dynamic]\ncs\n", cases[i][0]));
        assert_contains(fixture_problems(), cases[i][1]);
        assert_non_null(fixture_series("cs"));
        assert_null(fixture_series("faults"));
    }
}

TEST(old_names_turn_only_colons_to_dashes)
{
    fixture_use("vm");
    fixture.old_names = true;
    fixture_start("[perf]\nperf::cpu-clock\n[dynamic]\nsoftware.page-faults\n");
    assert_string_equal(fixture_names(), "perf--cpu-clock software.page-faults");
}

TEST(a_derived_event_takes_the_first_alternative_that_counts)
{
    fixture_use("skylake-sp");
    fixture_start("[both:derived]\nmissing\ncs\n||\nuncore_imc_0.cas_count_read node perf_scale\n"
                  "uncore_imc_1.cas_count_write node 2.5e-1\n||\ncs\n"
                  "[dynamic]\nuncore_imc/cas_count_read/\nuncore_imc_1.cas_count_write\ncs\n");
    assert_string_equal(fixture_instances("derived.both"), "cpu0 cpu4");
    assert_near(fixture_rate("derived.both", "cpu4"),
                fixture_true_rate("uncore_imc_0.cas_count_read", 4) / 16384 +
                    fixture_true_rate("uncore_imc_1.cas_count_write", 4) / 4,
                1e-9);
    assert_string_equal(fixture_problems(), "");
}

TEST(a_derived_event_sums_chips_by_position_and_never_omits_a_term)
{
    fixture_use("power9");
    fixture_start("[dynamic]\nhv_24x7.PM_PB_CYC 4 chip:0\nhv_24x7.PM_PB_CYC 13 chip:1\ncs\n"
                  "[bus:derived]\nhv_24x7.PM_PB_CYC_chip_0\nhv_24x7.PM_PB_CYC chip:1\n"
                  "[broken:derived]\ncs\nhv_24x7.PM_PB_CYC_chip_0 bad\n"
                  "[uneven:derived]\ncs\nhv_24x7.PM_PB_CYC_chip_0\n");
    assert_near(fixture_rate("derived.bus", "cpu4"),
                fixture_true_rate("hv_24x7.PM_PB_CYC_chip_0", 4) +
                    fixture_true_rate("hv_24x7.PM_PB_CYC_chip_1", 13),
                1e-9);
    assert_string_equal(fixture_state("derived.broken"), "refused");
    assert_contains(
        fixture_problems(),
        "error 11: derived.uneven: cs counts on 16 CPUs and hv_24x7.PM_PB_CYC_chip_0 on 1");
}

TEST(a_derived_line_stands_for_every_box_of_its_family)
{
    fixture_use("skylake-sp");
    fixture_start(
        "[dynamic]\nuncore_imc/cas_count_read/\n[all:derived]\nuncore_imc/cas_count_read/ 64.0\n");
    assert_near(fixture_rate("derived.all", "cpu4"),
                6 * 64 * fixture_true_rate("uncore_imc_0.cas_count_read", 4), 1e-9);
}

TEST(a_cpu_option_that_loses_to_a_later_one_is_warned_about)
{
    fixture_use("sparse");
    fixture_start("[dynamic]\ncs 0 1\n");
    assert_string_equal(fixture_instances("cs"), "cpu1");
    assert_contains(fixture_problems(), "warning 2: only the last CPU option is used");
}

TEST(lists_survive_being_written_and_read)
{
    for (int round = 0; round < 2000; round++) {
        struct idset set = {0}, again;
        uint64_t bits = 0, seen = 0;

        for (uint64_t n = random_below(6); n; n--) {
            uint64_t first = random_below(60), last = first + random_below(4);

            idset_add(&fixture.pool, &set, first, last);
            bits |= (UINT64_C(2) << last) - (UINT64_C(1) << first);
        }
        assert_true(idset_parse(&fixture.pool, idset_format(&fixture.pool, &set), &again));
        idset_each (id, &again)
            seen |= UINT64_C(1) << id;
        assert_int_equal(seen, bits);
        assert_int_equal(idset_size(&again), __builtin_popcountll(bits));
        assert_int_equal(again.ranges.count, __builtin_popcountll(bits & ~(bits << 1)));
    }
}

TEST(event_lists_come_apart_as_they_were_put_together)
{
    for (int round = 0; round < 2000; round++) {
        text_list events = {0}, items = {0};
        spec_list specs = {0};
        const char *line;

        for (uint64_t n = 1 + random_below(4); n; n--) {
            text_list members = {0};
            uint64_t braced = random_below(3);

            for (uint64_t m = braced ?: 1; m; m--) {
                list_add(&fixture.pool, &members,
                         PICK("cycles", "a:b:u", "cpu/x=1,y/", "p/a, name=n/uk", "P::E:M:c=1"));
                list_add(&fixture.pool, &events, *list_last(&members));
            }
            line = text_join(&fixture.pool, &members, PICK(",", ", ", " , "), SIZE_MAX);
            list_add(&fixture.pool, &items,
                     braced ? pool_printf(&fixture.pool, "{%s}%s", line, PICK("", ":k")) : line);
        }
        line = text_join(&fixture.pool, &items, PICK(",", ", "), SIZE_MAX);
        assert_int_equal(spec_extent(pool_printf(&fixture.pool, "%s 0-3", line)), strlen(line));
        assert_null(spec_parse(&fixture.pool, line, &specs));
        assert_int_equal(specs.count, events.count);
        for (size_t i = 0; i < specs.count && i < events.count; i++)
            assert_string_equal(specs.at[i].text, events.at[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(typing_and_saving_habits_change_nothing),
        FIXTURE_TEST(the_first_matching_static_section_is_used_with_its_repeats),
        FIXTURE_TEST(a_header_of_any_length_keeps_its_last_name),
        FIXTURE_TEST(a_long_setting_arrives_whole),
        FIXTURE_TEST(a_value_is_whole_however_long_and_whatever_it_holds),
        FIXTURE_TEST(a_key_too_long_for_inih_is_refused_and_never_cut),
        FIXTURE_TEST(a_colon_ends_a_key_unless_an_equals_sign_clearly_does),
        FIXTURE_TEST(optional_excuses_a_cpu_that_the_machine_lacks),
        FIXTURE_TEST(a_bad_line_costs_only_itself_and_is_named_once),
        FIXTURE_TEST(bad_headers_and_settings_are_named),
        FIXTURE_TEST(old_names_turn_only_colons_to_dashes),
        FIXTURE_TEST(a_derived_event_takes_the_first_alternative_that_counts),
        FIXTURE_TEST(a_derived_event_sums_chips_by_position_and_never_omits_a_term),
        FIXTURE_TEST(a_derived_line_stands_for_every_box_of_its_family),
        FIXTURE_TEST(a_cpu_option_that_loses_to_a_later_one_is_warned_about),
        FIXTURE_TEST(lists_survive_being_written_and_read),
        FIXTURE_TEST(event_lists_come_apart_as_they_were_put_together),
    };

    return cmocka_run_group_tests_name("config", tests, NULL, NULL);
}
