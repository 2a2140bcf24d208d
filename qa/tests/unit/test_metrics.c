/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Ids, the namespace, and the layout of a fetch's result. */
#include "unit/fixture.h"

#include "common/file.h"
#include "common/text.h"
#include "metrics/builtin.h"

#define HWCOUNTERS "perfevent.hwcounters."

/* Two names whose hashes give the same number. */
#define FIRST_TWIN "twin2434"
#define SECOND_TWIN "twin916"

static struct catalog *serve(const char *config)
{
    struct agent *agent = &fixture.agent;

    fixture_start(config);
    agent->state.path = pool_printf(&fixture.pool, "%s/ids", fixture.directory);
    agent->client = pool_new(&fixture.pool, struct client);
    agent->client->is_root = agent->client->has_uid = true;
    state_load(&agent->state, &agent->ids);
    agent_sync(agent);
    fixture_wait(1000);
    return agent->catalog;
}

static pmDesc desc_of(const char *name)
{
    pmID pmid;

    assert_int_equal(catalog_pmid(fixture.agent.catalog, name, &pmid), 0);
    return catalog_metric(fixture.agent.catalog, pmid)->desc;
}

static const char *named(const char *first, const char *second)
{
    return pool_printf(&fixture.pool, "[dynamic]\ncs/name=%s/\nfaults/name=%s/\n", first, second);
}

TEST(ids_are_what_the_first_release_gave)
{
    fixture_use("vm");
    serve("[dynamic]\nsoftware.page-faults\n");
    assert_string_equal(pmIDStr(desc_of(HWCOUNTERS "software.page_faults.value").pmid),
                        "127.3106.621");
    assert_string_equal(pmInDomStr(desc_of(HWCOUNTERS "software.page_faults.value").indom),
                        "127.3456556");
    assert_string_equal(pmIDStr(desc_of("perfevent.derived.active").pmid), "127.1.0");
}

TEST(a_state_file_of_format_1_opens_whole)
{
    fixture_use("vm");
    fixture_write("ids", "perfevent-ids 1\ndomain 70000 cpus\nmember 70001 cs\n"
                         "metric 5125 perfevent.hwcounters.cs.value\nend 0x38cdf950b8414b6d\n");
    serve("[dynamic]\ncs\nfaults\n");
    assert_false(fixture.agent.state.damaged);
    assert_string_equal(pmIDStr(desc_of(HWCOUNTERS "cs.value").pmid), "127.5.5");
    assert_string_equal(pmInDomStr(desc_of(HWCOUNTERS "cs.value").indom), "127.70001");
    assert_string_equal(pmInDomStr(desc_of(HWCOUNTERS "faults.value").indom), "127.70000");
}

TEST(a_collision_is_settled_alike_on_every_host_and_for_good)
{
    pmID first, second;

    fixture_use("vm");
    serve(named(SECOND_TWIN, FIRST_TWIN));
    first = desc_of(HWCOUNTERS FIRST_TWIN ".value").pmid;
    second = desc_of(HWCOUNTERS SECOND_TWIN ".value").pmid;
    assert_int_equal(second, first + 1);
    serve(named(SECOND_TWIN, "other"));
    assert_int_equal(desc_of(HWCOUNTERS SECOND_TWIN ".value").pmid, second);
    fixture_write("ids", NULL);
    serve(named(FIRST_TWIN, SECOND_TWIN));
    assert_int_equal(desc_of(HWCOUNTERS SECOND_TWIN ".value").pmid, second);
    fixture_write("ids", NULL);
    serve(named(SECOND_TWIN, "other"));
    serve(named(FIRST_TWIN, "other"));
    assert_int_equal(desc_of(HWCOUNTERS FIRST_TWIN ".value").pmid, second);
}

static int id_of_event(size_t position)
{
    return fixture.agent.catalog->builtin_indoms[INDOM_EVENTS]->instances.at[position]->id;
}

TEST(an_instance_s_id_does_not_pass_to_a_name_with_the_same_hash)
{
    const char *configs[] = {named("twin85076", "other"), named("twin85076", "twin49552")};
    int first;

    fixture_use("vm");
    serve(named("twin49552", "other"));
    first = id_of_event(0);
    for (size_t i = 0; i < COUNT_OF(configs); i++) {
        fixture_reload(configs[i]);
        agent_sync(&fixture.agent);
        assert_int_equal(id_of_event(0), first + 1);
    }
    assert_int_equal(id_of_event(1), first);
}

TEST(what_gets_no_id_is_refused)
{
    struct ids *ids = &fixture.agent.ids;

    fixture_use("vm");
    serve("[dynamic]\ncs\n");
    for (unsigned n = 0; ids_record(ids, ID_MEMBER, pool_printf(&fixture.pool, "%u", n), 70000);)
        n++;
    fixture_reload("[dynamic]\ncs\nfaults\n[bundles]\nos\n");
    agent_sync(&fixture.agent);
    assert_string_equal(fixture_names(), "cs");
    assert_string_equal(fixture_state("faults"), "refused");
    assert_string_equal(fixture_state("bundle.os.page_faults"), "refused");
    assert_contains(fixture_problems(), "error 3: faults: it cannot be given an id; remove");
    assert_int_equal(collector_series(fixture.collector)->served[OUTPUT_BUNDLE], 0);
    assert_int_equal(fixture.agent.catalog->metrics.count, builtin_metric_count + 2);
}

TEST(a_removed_event_keeps_its_total_on_any_number_of_cpus)
{
    const char *config = "[dynamic]\nfaults\n";
    double before;

    fixture_use("sparse");
    for (int i = 0; i < 300; i++)
        config =
            pool_printf(&fixture.pool, "%ssoftware/config=3,config1=%d,name=e%d/\n", config, i, i);
    serve(config);
    fixture_fetch();
    before = fixture_value("e299", "cpu11");
    fixture_reload("[dynamic]\nfaults\n");
    fixture_reload(config);
    fixture_wait(1);
    fixture_fetch();
    assert_true(before > 0 && fixture_value("e299", "cpu11") >= before);
}

TEST(a_new_event_shares_the_saved_indom_after_the_cpumask_has_moved)
{
    pmInDom indom;

    fixture_use("skylake-sp");
    serve("[dynamic]\npower.energy-pkg\ncs\nfaults 0,4\n");
    indom = desc_of(HWCOUNTERS "power.energy_pkg.value").indom;
    assert_int_not_equal(desc_of(HWCOUNTERS "cs.value").indom, indom);
    assert_int_not_equal(desc_of(HWCOUNTERS "faults.value").indom, indom);
    fixture_write("sys/bus/event_source/devices/power/cpumask", "0,5");
    serve("[dynamic]\npower.energy-ram\npower.energy-pkg\n");
    assert_int_equal(desc_of(HWCOUNTERS "power.energy_pkg.value").indom, indom);
    assert_int_equal(desc_of(HWCOUNTERS "power.energy_ram.value").indom, indom);
}

TEST(an_event_whose_cpus_are_all_offline_gets_no_indom_of_its_own)
{
    fixture_use("alder-lake");
    fixture_write("sys/devices/system/cpu/online", "0-3");
    serve("[dynamic]\ncpu_atom/r3c/\ncs\n");
    assert_int_equal(desc_of(HWCOUNTERS "cpu_atom.r3c.value").indom,
                     desc_of(HWCOUNTERS "cs.value").indom);
}

static const char *children(const char *name, bool traverse)
{
    text_list found = {0};
    char **names;
    int *kinds, count = catalog_children(fixture.agent.catalog, name, traverse, &names, &kinds);

    for (int i = 0; i < count; i++)
        list_add(
            &fixture.pool, &found,
            pool_printf(&fixture.pool, "%s%s", names[i], kinds[i] == PMNS_LEAF_STATUS ? "" : "/"));
    free(names);
    free(kinds);
    return count < 0 ? "unknown" : text_join(&fixture.pool, &found, " ", SIZE_MAX);
}

TEST(the_namespace_tells_a_name_from_its_prefixes)
{
    fixture_use("vm");
    fixture.old_names = true;
    serve("[dynamic]\ncs/name=a.b/\nfaults/name=a0/\nsoftware.cpu-clock\nmigrations/name=a.c/\n");
    assert_string_equal(children("perfevent.hwcounters", false), "a/ a0/ software/");
    assert_string_equal(children(HWCOUNTERS "a", false), "b/ c/");
    assert_string_equal(children(HWCOUNTERS "a0", false), "dutycycle value");
    assert_string_equal(children(HWCOUNTERS "a0", true),
                        HWCOUNTERS "a0.dutycycle " HWCOUNTERS "a0.value");
    assert_string_equal(children(HWCOUNTERS "a0.value", false), "");
    assert_string_equal(children(HWCOUNTERS "a0.value", true), HWCOUNTERS "a0.value");
    assert_string_equal(children(HWCOUNTERS "soft", false), "unknown");
}

TEST(every_metric_has_help_and_an_event_s_is_its_own)
{
    fixture_use("power9");
    serve("[dynamic]\nhv_24x7.PM_PB_CYC chip:1\ncs\n[x:derived]\ncs\n[bundles]\nos\n");
    list_each (metric, &fixture.agent.catalog->metrics) {
        const char *help =
            agent_help(&fixture.agent, (int)metric->desc.pmid, PM_TEXT_PMID | PM_TEXT_ONELINE);

        assert_true(help && strlen(help) > 8 && !strchr(help, '\n'));
        if (metric->indom)
            assert_non_null(
                agent_help(&fixture.agent, (int)metric->desc.indom, PM_TEXT_INDOM | PM_TEXT_HELP));
    }
    assert_contains(agent_help(&fixture.agent,
                               (int)desc_of(HWCOUNTERS "hv_24x7.PM_PB_CYC_chip_1.value").pmid,
                               PM_TEXT_PMID | PM_TEXT_HELP),
                    "Cycles of the processor bus (chip 1)\nClock cycles of the bus");
}

TEST(a_fetch_reads_each_needed_group_once_and_no_other)
{
    pmID pmids[3];
    pmInDomProfile only_cpu3 = {
        .state = PM_PROFILE_EXCLUDE, .instances_len = 1, .instances = &(int){3}};
    pmProfile profile = {PM_PROFILE_INCLUDE, 1, &only_cpu3};
    pmdaResult *result;
    uint64_t on_cpu3;

    fixture_use("sparse");
    serve("[dynamic]\ncs\nr1\nfaults\n");
    pmids[0] = desc_of(HWCOUNTERS "cs.value").pmid;
    pmids[1] = desc_of(HWCOUNTERS "faults.dutycycle").pmid;
    pmids[2] = desc_of("perfevent.active").pmid;
    simulated.reads = 0;
    agent_fetch(&fixture.agent, 3, pmids, &result);
    assert_int_equal(simulated.reads, 8);
    only_cpu3.indom = desc_of(HWCOUNTERS "cs.value").indom;
    on_cpu3 = simulated.calls_on[3];
    profile_set(&fixture.agent.profile, &profile);
    agent_fetch(&fixture.agent, 3, pmids, &result);
    assert_int_equal(simulated.reads, 9);
    assert_int_equal(simulated.calls_on[3], on_cpu3 + 1);
}

TEST(a_steady_fetch_of_counters_allocates_nothing)
{
    const struct catalog *catalog;
    LIST(pmID) pmids = {0};
    pmdaResult *result;
    size_t before = 0;

    fixture_use("sparse");
    catalog = serve("[dynamic]\ncs\nr1\ntypo\n[x:derived]\ncs 0.5\n[bundles]\npower\n");
    /* A formula takes a snapshot. */
    list_each (metric, &catalog->metrics)
        if (!value_kind_has_interval(metric->kind))
            list_add(&fixture.pool, &pmids, metric->desc.pmid);
    for (int round = 0; round < 2; round++) {
        before = allocations;
        agent_fetch(&fixture.agent, (int)pmids.count, pmids.at, &result);
        collector_fetched(fixture.collector);
        fixture_wait(1000);
        agent_sync(&fixture.agent);
        assert_true(round || allocations > before);
    }
    assert_int_equal(allocations, before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(ids_are_what_the_first_release_gave),
        FIXTURE_TEST(a_state_file_of_format_1_opens_whole),
        FIXTURE_TEST(a_collision_is_settled_alike_on_every_host_and_for_good),
        FIXTURE_TEST(an_instance_s_id_does_not_pass_to_a_name_with_the_same_hash),
        FIXTURE_TEST(what_gets_no_id_is_refused),
        FIXTURE_TEST(a_removed_event_keeps_its_total_on_any_number_of_cpus),
        FIXTURE_TEST(a_new_event_shares_the_saved_indom_after_the_cpumask_has_moved),
        FIXTURE_TEST(an_event_whose_cpus_are_all_offline_gets_no_indom_of_its_own),
        FIXTURE_TEST(the_namespace_tells_a_name_from_its_prefixes),
        FIXTURE_TEST(every_metric_has_help_and_an_event_s_is_its_own),
        FIXTURE_TEST(a_fetch_reads_each_needed_group_once_and_no_other),
        FIXTURE_TEST(a_steady_fetch_of_counters_allocates_nothing),
    };

    return cmocka_run_group_tests_name("metrics", tests, NULL, NULL);
}
