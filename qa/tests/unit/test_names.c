/* SPDX-License-Identifier: GPL-2.0-or-later */
/* perf's spellings beyond a plain alias, the metrics' names, and cures that work. */
#include "unit/fixture.h"

#include "common/text.h"

#define PMUS "sys/bus/event_source/devices/"
#define TRACING "sys/kernel/tracing/"

static void write_tracepoints(void)
{
    fixture_use("vm");
    fixture_write(TRACING "available_events", "irq:entry\nsched:wakeup\nsched:switch\n");
    fixture_write(TRACING "events/irq/entry/id", "30");
    fixture_write(TRACING "events/sched/wakeup/id", "21");
    fixture_write(TRACING "events/sched/switch/id", "20");
}

TEST(a_tracepoint_pattern_gives_a_metric_for_each_match)
{
    static const char *const cases[][2] = {
        {"sched:*", "sched_switch sched_wakeup"},
        {"*:*e*", "irq_entry sched_wakeup"},
        {"sch?d:[s]*:k", "sched_switch_k"},
        {"sched:*/name=n/", "sched_switch.n sched_wakeup.n"},
        {"{sched:*}", "sched_switch sched_wakeup"},
        {"sched:* filter='pid > 1'", "sched_switch_pid_gt_1 sched_wakeup_pid_gt_1"},
    };

    write_tracepoints();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_start(pool_printf(&fixture.pool, "[dynamic]\n%s\n", cases[i][0]));
        assert_string_equal(fixture_problems(), "");
        assert_string_equal(fixture_names(), cases[i][1]);
    }
    fixture_start("[dynamic]\nsched:*\n[all:derived]\nsched:*\n");
    assert_near(fixture_rate("derived.all", "cpu0"), 1020 + 1021, 1e-9);
}

TEST(a_derived_sum_takes_a_name_in_any_letter_case_but_not_a_modifier)
{
    fixture_use("skylake-sp");
    fixture_start("[dynamic]\nuncore_imc/cas_count_read/\nuncore_imc/Cas_Count_Read/\ncycles:h\n"
                  "[a:derived]\nuncore_imc/cas_count_read/\n"
                  "[b:derived]\nuncore_imc/CAS_COUNT_READ/\n"
                  "[c:derived]\nCYCLES:h\n[d:derived]\nCYCLES:H\n");
    assert_true(fixture_series("derived.a")->output->sums.at[0].terms.count > 1);
    assert_near(fixture_rate("derived.b", "cpu0"), fixture_rate("derived.a", "cpu0"), 1e-9);
    assert_string_equal(fixture_series("derived.c")->output->sums.at[0].terms.at[0].output->name,
                        "cycles_h");
    assert_contains(fixture_problems(), "CYCLES:H (line 12) is not counted");

    fixture_use("power9");
    fixture_start("[dynamic]\nhv_24x7.PM_PB_CYC\n[one:derived]\nhv_24x7.pm_pb_cyc chip:1\n");
    assert_string_equal(fixture_problems(), "");
    assert_int_equal(fixture_series("derived.one")->output->sums.at[0].terms.count, 1);
    assert_string_equal(fixture_series("derived.one")->output->sums.at[0].terms.at[0].output->name,
                        "hv_24x7.PM_PB_CYC_chip_1");
}

TEST(the_tracepoints_of_ftrace_are_found_though_the_kernel_does_not_list_them)
{
    struct tracefs tracefs = {0};

    write_tracepoints();
    fixture_write(TRACING "events/ftrace/print/id", "5");
    fixture_write(TRACING "events/ftrace/bprint/format", "it has no id");
    fixture_start("[dynamic]\nftrace:*\n");
    assert_string_equal(fixture_problems(), "");
    assert_string_equal(fixture_names(), "ftrace_print");

    tracefs.sysfs_root = fixture.sysfs;
    tracefs_cache_ids(&tracefs);
    /* As for an agent that can no longer read it. */
    tracefs.sysfs_root = "/none";
    assert_int_equal(tracefs_id(&tracefs, "ftrace", "print"), 5);
    assert_string_equal(tracefs_names(&tracefs, &fixture.pool).at[0], "ftrace:print");
    tracefs_free(&tracefs);
}

TEST(each_filter_has_a_counter_and_a_name_of_its_own)
{
    write_tracepoints();
    fixture_start("[dynamic]\nsched:switch\nsched:switch filter=pid==1\n"
                  "sched:switch --filter 'pid!=1' 0\nsched:switch/filter=\"f ~ '/a,b'\",name=x/\n"
                  "[sum:derived]\nsched:switch filter=pid==1\n");
    assert_string_equal(fixture_problems(), "");
    assert_string_equal(fixture_groups(0),
                        "sched_switch sched_switch_pid_eq_1 sched_switch_pid_ne_1 x");
    assert_null(fixture_evsel("sched_switch")->encoding.filter);
    assert_string_equal(fixture_evsel("sched_switch_pid_ne_1")->encoding.filter, "pid!=1");
    assert_string_equal(fixture_evsel("x")->encoding.filter, "f ~ '/a,b'");
    assert_string_equal(fixture_series("derived.sum")->output->sums.at[0].terms.at[0].output->name,
                        "sched_switch_pid_eq_1");
}

TEST(a_filter_reaches_the_kernel_as_it_was_typed)
{
    for (int round = 0; round < 500; round++) {
        const char *filter = "f", *line, *error;
        struct entry *entry;

        for (uint64_t n = random_below(20); n; n--)
            filter =
                pool_printf(&fixture.pool, "%s%s%s", filter, PICK("", " "),
                            PICK("==", "\"", "/", ",", "}", "{", "||", "x", ":", "0", "filter="));
        if (random_below(2))
            line = pool_printf(&fixture.pool, "a:b %s'%s' optional",
                               PICK("filter=", "FILTER = ", "--filter ", "--filter=", "filter:"),
                               filter);
        else
            line = pool_printf(&fixture.pool, "a:b/filter='%s'/ optional", filter);
        entry = entry_parse(&fixture.pool, (struct origin){"", 1}, line, &error);
        assert_string_equal(entry ? entry->specs.at[0].filter : error, filter);
        assert_true(entry->optional && entry->specs.count == 1);
    }
}

static int64_t cached_id(struct tracefs *tracefs, const char *names, const char *name)
{
    FILE *file =
        fopen(pool_printf(&fixture.pool, "%s/" TRACING "available_events", fixture.directory), "w");
    size_t number = 0;
    const char *line = strstr(tracefs->cache.names, name);

    fputs(names, file);
    fclose(file);
    tracefs_check_cache(tracefs);
    for (const char *c = tracefs->cache.names; c < line; c++)
        number += *c == '\n';
    return line >= tracefs->cache.names + tracefs->cache.first_valid ? tracefs->cache.ids[number]
                                                                     : -1;
}

TEST(an_id_that_may_have_been_used_again_is_given_up)
{
    struct tracefs tracefs = {.sysfs_root = fixture.sysfs};

    write_tracepoints();
    tracefs_cache_ids(&tracefs);
    assert_int_equal(
        cached_id(&tracefs, "new:one\nirq:entry\nsched:wakeup\nsched:switch\n", "irq:entry"), 30);
    /* Its module was loaded again, after another. */
    assert_int_equal(
        cached_id(&tracefs, "irq:entry\nsoftirq:entry\nsched:wakeup\nsched:switch\n", "irq:entry"),
        -1);
    assert_int_equal(cached_id(&tracefs, "irq:entry\nsched:wakeup\nsched:switch\n", "irq:entry"),
                     -1);
    assert_int_equal(cached_id(&tracefs, "sched:wakeup\nsched:switch\n", "sched:wakeup"), 21);
    tracefs_free(&tracefs);
}

TEST(a_refusal_gives_the_true_reason)
{
    static const char *const cases[][2] = {
        {"cs filter='prev_pid==1'", "cs is not a tracepoint, and only those take a filter"},
        {"sched:switch filter=prev_pid == 1", "write filter='prev_pid == 1'"},
        {"sched:switch filter='prev_pid", "not in one piece"},
        {"sched:switch filter=a filter=b", "two filters"},
        {"sched:switch/config=1/", "takes no terms"},
        {"sched:swich", "did you mean 'sched:switch'?"},
        {"net:*", "no tracepoint matches 'net:*'"},
        {"cs cgroup=/x", "write 'match = /x' and 'events = cs' under [cgroups]"},
        {"cs name=x", "write the name between slashes"},
        {"context-switches OR cs", "a line that ends in 'optional'"},
        {"context-switches || cs", "a line that ends in 'optional'"},
        {"duration_time", "perf measures itself"},
        {"user_time:u", "perf measures itself"},
        {"mem:0x1000/8:w", "breakpoints are not counted"},
        {"mem:4096", "breakpoints are not counted"},
        {"cs:R", "asks for a latency"},
        {"msr/tsc/R", "asks for a latency"},
        {"ex_ret_instr", "need a hardware PMU"},
        {"cs\n[half:derived]\ncs 0,5", "write a scale with a point, as 0.5"},
        {"cs\n[half:derived]\ncs 64", "write a scale as 64.0"},
        {"cs\n[half:derived]\ncs 0-3", "remove them"},
        {"cs\n[half:derived]\ncs scale=0.5", "write the scale alone, as 0.5"},
    };

    write_tracepoints();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fixture_start(pool_printf(&fixture.pool, "[dynamic]\n%s\n", cases[i][0]));
        assert_contains(fixture_problems(), cases[i][1]);
    }
    /* The cures work. */
    fixture_start("[dynamic]\nsched:switch filter='prev_pid == 1'\ncontext-switches optional\n"
                  "cs optional\ncs/name=x/\nfaults:b\n1:4\n[half:derived]\ncs 0.5\n");
    assert_string_equal(fixture_problems(), "");
    assert_string_equal(fixture_names(),
                        "sched_switch_prev_pid_eq_1 context_switches cs x faults_b "
                        "type1_4 derived.half");
}

TEST(a_name_may_continue_another_if_their_leaves_differ)
{
    fixture_use("vm");
    fixture_start(
        "[dynamic]\ncs/name=a.hit.snoop/\nfaults/name=a.hit/\nfaults/name=a.hit.snoop.x/\n"
        "faults/name=a.hit.dutycycle/\nfaults/name=b.value.c/\nfaults/name=b/\n");
    assert_string_equal(fixture_names(), "a.hit.snoop a.hit a.hit.snoop.x b.value.c");
    assert_contains(fixture_problems(), "error 5: the metric name 'a.hit.dutycycle' clashes");
    assert_contains(fixture_problems(), "error 7: the metric name 'b' clashes");
}

TEST(a_given_name_is_served_without_suffixes_too)
{
    fixture_use("power9");
    fixture_start("[dynamic]\nhv_24x7/PM_PB_CYC,chip=1,name=one/\nhv_24x7/PM_PB_CYC,name=all/\n"
                  "hv_24x7/PM_PB_CYC2,chip=0,name=two/\nhv_24x7/PM_PB_CYC2,chip=1,name=two/\n"
                  "[sum:derived]\nhv_24x7/PM_PB_CYC,chip=1,name=one/\n");
    assert_string_equal(fixture_names(),
                        "one_chip_1 all_chip_0 all_chip_1 two_chip_0 two_chip_1 one derived.sum");
    assert_contains(fixture_problems(), "note 4: the name 'two' is not this event's alone");
    assert_near(fixture_rate("one", "cpu0"), fixture_true_rate("one_chip_1", 0), 1e-9);
    assert_near(fixture_rate("derived.sum", "cpu0"), fixture_true_rate("one_chip_1", 0), 1e-9);
}

TEST(a_family_in_braces_has_a_group_on_each_box)
{
    fixture_use("skylake-sp");
    fixture_start("[dynamic]\n{uncore_upi/event=0x2,umask=0xf/}\n");
    assert_string_equal(fixture_problems(), "");
    assert_string_equal(fixture_groups(0), "uncore_upi_0.event_0x2_umask_0xf | "
                                           "uncore_upi_1.event_0x2_umask_0xf | "
                                           "uncore_upi_2.event_0x2_umask_0xf");
    fixture_start("[dynamic]\n{uncore_upi_0/event=2/,uncore_upi_1/event=2/}\n"
                  "{uncore_upi/event=2/,uncore_imc/event=2/}\n");
    assert_contains(fixture_problems(), "error 2: the group mixes uncore_upi_0 and uncore_upi_1");
    assert_contains(fixture_problems(), "error 3: the group mixes uncore_upi_0 and uncore_imc_0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(a_tracepoint_pattern_gives_a_metric_for_each_match),
        FIXTURE_TEST(a_derived_sum_takes_a_name_in_any_letter_case_but_not_a_modifier),
        FIXTURE_TEST(the_tracepoints_of_ftrace_are_found_though_the_kernel_does_not_list_them),
        FIXTURE_TEST(each_filter_has_a_counter_and_a_name_of_its_own),
        FIXTURE_TEST(a_filter_reaches_the_kernel_as_it_was_typed),
        FIXTURE_TEST(an_id_that_may_have_been_used_again_is_given_up),
        FIXTURE_TEST(a_refusal_gives_the_true_reason),
        FIXTURE_TEST(a_name_may_continue_another_if_their_leaves_differ),
        FIXTURE_TEST(a_given_name_is_served_without_suffixes_too),
        FIXTURE_TEST(a_family_in_braces_has_a_group_on_each_box),
    };

    return cmocka_run_group_tests_name("names", tests, NULL, NULL);
}
