/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Choosing cgroups, and counting them with BPF through regrouping, hotplug, pauses and reloads. */
#include "unit/fixture.h"

#include <fnmatch.h>
#include <sys/resource.h>

#include "collector/value.h"
#include "common/text.h"
#include "machine/cgroup_identity.h"
#include "machine/cgroup_match.h"

#define ID64 "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "0f5e1d2c-3b4a-4958-8776-655443322110"

static const struct config *load(const char *text)
{
    fixture_use("vm");
    fixture_start(text);
    return fixture.collector->config;
}

/* Tries every way of matching, as the agent's must not. */
static bool matches_slowly(const text_list *steps, size_t step, const text_list *names, size_t name)
{
    if (step == steps->count)
        return name == names->count;
    if (strcmp(steps->at[step], "**") == 0)
        return matches_slowly(steps, step + 1, names, name) ||
               (name < names->count && matches_slowly(steps, step, names, name + 1));
    return name < names->count && fnmatch(steps->at[step], names->at[name], 0) == 0 &&
           matches_slowly(steps, step + 1, names, name + 1);
}

TEST(patterns_match_as_a_search_of_every_way_does)
{
    for (int round = 0; round < 3000; round++) {
        struct cgroup_pattern patterns[2] = {{.excludes = false}, {.excludes = true}};
        struct cgroup_section section = {.bit = 4, .patterns = {patterns, 2, 0}}, *one = &section;
        text_list names = {0};

        for (int i = 0; i < 2; i++)
            for (uint64_t left = random_below(5); left; left--)
                list_add(&fixture.pool, &patterns[i].steps,
                         PICK("**", "**", "*", "a", "b", "a*", "*b", "[ab]"));
        for (uint64_t left = random_below(6); left; left--)
            list_add(&fixture.pool, &names, PICK("a", "b", "ab"));
        assert_int_equal(cgroup_match_path(&(cgroup_section_list){&one, 1, 0},
                                           text_join(&fixture.pool, &names, "/", SIZE_MAX)),
                         4 * (matches_slowly(&patterns[0].steps, 0, &names, 0) &&
                              !matches_slowly(&patterns[1].steps, 0, &names, 0)));
        if (matches_slowly(&patterns[0].steps, 0, &names, 0) &&
            matches_slowly(&patterns[1].steps, 0, &names, 0))
            assert_true(cgroup_patterns_may_overlap(&patterns[0], &patterns[1]));
    }
}

static void count_visit(void *visits, const char *path, uint64_t id)
{
    (void)path;
    (void)id;
    ++*(int *)visits;
}

TEST(a_walk_without_a_free_descriptor_still_finds_the_hierarchy)
{
    int visits = 0;
    const struct cgroups_walk walk = {.sections =
                                          &load("[cgroups]\nmatch = /\nevents = cs\n")->cgroups,
                                      .visit = count_visit,
                                      .visit_state = &visits};
    struct cgroup_hierarchy hierarchy = {0};
    struct rlimit limit;

    cgroups_walk(&hierarchy, &walk);
    if (!hierarchy.mount_point) {
        print_message("no cgroup hierarchy is mounted\n");
        skip();
    }
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &(struct rlimit){0, limit.rlim_max}), 0);
    cgroups_walk(&hierarchy, &walk);
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    pool_free(&hierarchy.pool);
    assert_int_equal(visits, 2);
}

TEST(an_exclude_that_can_have_no_effect_is_reported)
{
    static const char *const idle[] = {"b", "/a", "/c/**", "/a/b/c", "**/*.scope", "/a/x*"};
    static const char *const useful[] = {"**/b.service", "/a/**", "/*/*", "a/b?.*", "**"};
    static const char config[] = "[cgroups]\nevents = cs\nexclude = %s\nmatch = /a/b*.service\n";

    for (size_t i = 0; i < COUNT_OF(idle); i++) {
        load(pool_printf(&fixture.pool, config, idle[i]));
        assert_contains(fixture_problems(), "warning 3: ");
        assert_contains(fixture_problems(), "excludes nothing");
    }
    for (size_t i = 0; i < COUNT_OF(useful); i++) {
        load(pool_printf(&fixture.pool, config, useful[i]));
        assert_null(strstr(fixture_problems(), "excludes nothing"));
    }
}

TEST(named_sections_stand_apart_and_plain_ones_merge)
{
    const cgroup_section_list *sections =
        &load("[cgroups]\nmatch = /x/a\n[ Pods : CGROUPS ]\nmatch = /x/**\nexclude = **/a\n"
              "events = cs\nlinger = 5 min\n[cgroups]\nmatch = /x/b\nevents = faults\n"
              "[pods:cgroups]\nexclude = /x\n")
             ->cgroups;

    assert_int_equal(sections->count, 2);
    assert_int_equal(cgroup_match_path(sections, "/x/a"), 1);
    assert_int_equal(cgroup_match_path(sections, "/x/b"), 3);
    assert_int_equal(cgroup_match_path(sections, "/x/b/c"), 2);
    assert_int_equal(cgroup_match_path(sections, "/x"), 0);
    assert_int_equal(sections->at[0]->linger_s, 120);
    assert_int_equal(sections->at[1]->linger_s, 300);
}

TEST(a_bad_line_says_what_is_wrong)
{
    static const char *const cases[][2] = {
        {"linger = soon", "error 4: 'soon' is not a usable time"},
        {"linger = 25h", "error 4: '25h' is not a usable time"},
        {"exlude = /a", "error 4: unknown setting 'exlude'; did you mean 'exclude'?"},
        {"metrics = a / b", "error 4: only names can stand here"},
        {"metrics = nothing", "error 4: unknown metric or group 'nothing'"},
        {"events = nothing optional", "note 4: optional, and skipped: unknown event 'nothing'"},
        {"events = topdown, optional", "note 4: optional, and skipped: bundle topdown"},
        {"[a:cgroups]\nexclude = /b\nevents = cs", "error 4: [a:cgroups] names no cgroups"},
        {"[agent]\nmax_overhead = 0.01", "error 5: '0.01' is not a usable share"},
        {"[agent]\nmax_overhead = 101 %", "error 5: '101 %' is not a usable share"},
        {"[agent]\nguests = maybe", "error 5: 'maybe' is not understood"},
        {"[agent]\ncgroup_method = bpf", "warning 1: each cgroup takes its own descriptors"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        load(pool_printf(&fixture.pool, "[cgroups]\nmatch = /\nevents = cs\n%s\n", cases[i][0]));
        assert_contains(fixture_problems(), cases[i][1]);
    }
}

TEST(a_path_gives_its_labels)
{
    static const char *const cases[][2] = {
        {"/", "- - - -"},
        {"/system.slice/system-postgresql.slice/postgresql@15-main.service/worker",
         "postgresql@15-main.service - - -"},
        {"/kubepods.slice/kubepods-burstable.slice/"
         "kubepods-burstable-pod0f5e1d2c_3b4a_4958_8776_655443322110.slice/cri-containerd-" ID64
         ".scope",
         "cri-containerd-" ID64 ".scope " UID " " ID64 " -"},
        {"/kubepods/burstable/pod" UID "/" ID64, "- " UID " " ID64 " -"},
        {"/kubepods/pod" UID "/crio-conmon-" ID64, "- " UID " - -"},
        {"/kubepods/pod0123456789abcdef0123456789abcdef", "- 0123456789abcdef0123456789abcdef - -"},
        {"/machine.slice/libpod-" ID64 ".scope/container", "libpod-" ID64 ".scope - " ID64 " -"},
        {"/docker/" ID64 "0", "- - - -"},
        {"/system.slice/node1_slurmstepd.scope/job_42/step_0", "node1_slurmstepd.scope - - 42"},
        {"/slurm/uid_1000/job_7x", "- - - -"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct cgroup_identity found = cgroup_identify(&fixture.pool, cases[i][0]);

        assert_string_equal(pool_printf(&fixture.pool, "%s %s %s %s", found.unit ?: "-",
                                        found.pod_uid ?: "-", found.container_id ?: "-",
                                        found.job_id ?: "-"),
                            cases[i][1]);
    }
}

/* The root is the host's. The others exist only for BPF, so a scan takes them for finished. */
static struct simulated_cgroup root = {.name = ""};

static void run_on(int cpu, const struct simulated_cgroup *cgroup)
{
    simulated_run(cpu, &cgroup, 1);
}

static void run_job(int cpu, const struct simulated_cgroup *job, uint64_t milliseconds)
{
    simulated_mkdir(job);
    run_on(cpu, job);
    fixture_wait(milliseconds);
    run_on(cpu, &root);
    simulated_rmdir(job);
}

static double coverage_of(const char *path)
{
    return row_coverage(&cgroup_rows_at(&fixture.collector->monitor.cgroups, path)->row);
}

static void start_with_bpf_on(const char *machine, const char *config)
{
    fixture_use(machine);
    simulated.has_bpf = true;
    fixture_start(config);
    if (!fixture.collector->monitor.cgroups.hierarchy.mount_point) {
        print_message("no cgroup hierarchy is mounted\n");
        skip();
    }
    root.id = fixture.collector->monitor.cgroups.hierarchy.root;
    list_each (cpu, &collector_events(fixture.collector)->cpus)
        run_on(*cpu, &root);
    assert_string_equal(collector_cgroup_method(fixture.collector), "bpf");
}

static void start_with_bpf(const char *config)
{
    start_with_bpf_on("sparse", config);
}

static double machine_total(const char *name)
{
    double total = 0;

    list_each (value, &fixture_series(name)->values)
        total += (double)value_whole(value);
    return total;
}

static double machine_rate(uint64_t config)
{
    double rate = 0;

    list_each (cpu, &collector_events(fixture.collector)->cpus)
        rate += (double)simulated_rate(&(struct encoding){.config = {config}}, *cpu);
    return rate;
}

static void fetch_only(const char *name)
{
    collector_want_series(fixture.collector, fixture_series(name));
    collector_read(fixture.collector);
    collector_fetched(fixture.collector);
}

static void run_jobs(struct simulated_cgroup *jobs, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        jobs[i] = (struct simulated_cgroup){(1ULL << 40) + i, &root,
                                            pool_printf(&fixture.pool, "no-such-%d", (int)i)};
        run_job(2, &jobs[i], 10);
        fetch_only("cgroup.r1");
    }
}

TEST(cgroups_share_the_counters_and_a_fetch_interrupts_each_cpu_once)
{
    uint64_t calls;

    start_with_bpf("[dynamic]\nr1\nr2\nr3\nr4\n[cgroups]\nmatch = /\nevents = r1 r2 cs\n");
    assert_string_equal(fixture_groups(0), "r1 r2 r3 r4 | cs");
    assert_int_equal(simulated.open_now, 5 * 8);
    assert_near(fixture_rate("cgroup.r2", "/"), machine_rate(2), 1e-6);
    calls = simulated.calls_on[3];
    fixture_wait(1000);
    fetch_only("cgroup.r1");
    assert_int_equal(simulated.calls_on[3], calls + 1);
}

static void assert_has_ipc(const char *machine, const char *events)
{
    static const char config[] = "[cgroups]\nmatch = /\nevents = %s\n";
    size_t descriptors_of_bundle;

    start_with_bpf_on(machine, pool_printf(&fixture.pool, config, "ipc"));
    descriptors_of_bundle = simulated.open_now;
    fixture_reload(pool_printf(&fixture.pool, config, events));
    assert_string_equal(fixture_problems(), "");
    if (!fixture_series("cgroup.ratio.ipc.ipc"))
        fail_msg("%s has no IPC from %s, but only %s", machine, events, fixture_names());
    assert_int_equal(simulated.open_now, descriptors_of_bundle);
}

TEST(ipc_has_one_name_and_takes_no_more_counters_however_its_events_are_written)
{
    static const char *const machines[] = {"skylake-sp", "zen4", "alder-lake", "neoverse",
                                           "power10"};
    static const char *const others[] = {"cycles", "cycles:u instructions:u", "cycles branches",
                                         "ref-cycles instructions"};

    for (size_t i = 0; i < COUNT_OF(machines); i++)
        assert_has_ipc(machines[i], "cycles instructions");
    assert_has_ipc("zen4", "cpu/instructions/, r76");
    assert_has_ipc("zen4", "perf::cycles perf::instructions");
    assert_has_ipc("skylake-sp", "{cpu-cycles,instructions}");
    assert_has_ipc("skylake-sp", "cpu/event=0x3c,name=c/\nevents = cpu.instructions");
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        fixture_reload(
            pool_printf(&fixture.pool, "[cgroups]\nmatch = /\nevents = %s\n", others[i]));
        assert_null(strstr(fixture_names(), "ipc"));
    }
    /* The bundle has s390's own events, which the planner keeps apart from the generic ones. */
    start_with_bpf_on("z16", "[cgroups]\nmatch = /\nevents = cycles instructions\n");
    assert_non_null(fixture_series("cgroup.ratio.ipc.ipc"));
}

TEST(ipc_is_served_for_the_sections_that_count_both_events)
{
    start_with_bpf_on("zen4", "[a:cgroups]\nmatch = /a\nevents = ipc\n"
                              "[b:cgroups]\nmatch = /b\nevents = cycles\n"
                              "[c:cgroups]\nmatch = /\nevents = cycles instructions\n");
    assert_int_equal(fixture_series("cgroup.ratio.ipc.ipc")->output->sections, 1 | 4);
    assert_near(fixture_rate("cgroup.ipc.cycles", "/"), fixture_rate("cgroup.cycles", "/"), 1e-6);
}

TEST(the_root_has_the_machine_s_count_through_every_change)
{
    static const char *const configs[] = {
        "[dynamic]\nr1\nr2\nr3\n[cgroups]\nmatch = /\nevents = r1 r2\n",
        "[dynamic]\nr5\nr1\nr2\nr3\nr4\n[cgroups]\nmatch = /\nevents = r1 r2\n",
        "[dynamic]\nr1\n[cgroups]\nmatch = /\nevents = cs r1 r7\n",
        "[dynamic]\nr1\n[agent]\ncgroup_method = events\n[cgroups]\nmatch = /\nevents = r1\n"};
    double before = 0, at_first;

    start_with_bpf(configs[0]);
    fixture_fetch();
    at_first = machine_total("r1");
    for (int round = 0; round < 200; round++) {
        uint64_t change = random_below(4);

        if (change == 0) {
            fixture_reload(configs[random_below(COUNT_OF(configs))]);
        } else if (change == 1) {
            collector_pause(fixture.collector, true);
            fixture_wait(700);
            collector_pause(fixture.collector, false);
        } else if (change == 2) {
            fixture_hotplug(9, false, "0-3,8,10-11", true);
            fixture_wait(700);
            fixture_hotplug(9, true, "0-3,8-11", true);
        }
        fixture_wait(3000);
        fixture_fetch();
        assert_true(fixture_value("cgroup.r1", "/") > before);
        assert_near(before = fixture_value("cgroup.r1", "/"), machine_total("r1") - at_first, 1e-6);
    }
}

TEST(a_starved_group_is_split_though_only_cgroups_are_fetched)
{
    start_with_bpf("[cgroups]\nmatch = /\nevents = r1 r2 r3 r4\n");
    fixture_wait(1000);
    simulated_pin(1, 1);
    for (int second = 0; second < 4; second++) {
        fixture_wait(1000);
        fetch_only("cgroup.r4");
    }
    assert_non_null(strchr(fixture_groups(1), '|'));
    assert_near(fixture_rate("cgroup.r4", "/"), machine_rate(4), 0.05);
    assert_string_equal(fixture_state("cgroup.r4"), "multiplexed");
}

TEST(hotplug_that_was_not_announced_is_found_by_a_fetch_of_cgroups)
{
    start_with_bpf("[cgroups]\nmatch = /\nevents = r1 r2\n");
    fixture_hotplug(11, false, "0-3,8-10", false);
    fixture_hotplug(11, true, "0-3,8-11", false);
    for (int second = 0; second < 3; second++) {
        fixture_wait(1000);
        fetch_only("cgroup.r1");
    }
    assert_near(fixture_rate("cgroup.r1", "/"), machine_rate(1), 1e-6);
}

TEST(a_birth_or_death_makes_no_plan_and_no_catalog)
{
    struct simulated_cgroup jobs[100];
    unsigned revision;

    start_with_bpf("[cgroups]\nmatch = / /no-such-*\nevents = r1\n");
    fixture_wait(1000);
    revision = collector_revision(fixture.collector);
    run_jobs(jobs, COUNT_OF(jobs));
    assert_near(fixture_value("cgroup.r1", "/no-such-99"), 10 * 3001, 1e-9);
    assert_int_equal(collector_status(fixture.collector).cgroups_finished, COUNT_OF(jobs));
    assert_int_equal(collector_revision(fixture.collector), revision);
}

TEST(a_pause_takes_only_what_needs_a_counter_and_coverage_shows_it)
{
    const struct simulated_cgroup job = {1ULL << 40, &root, "no-such-job"};
    const struct simulated_cgroup inside = {job.id + 1, &root, "no-such-inside"};
    const struct simulated_cgroup soft = {job.id + 2, &root, "soft"};
    double frozen;

    start_with_bpf("[dynamic]\ncs\n[cgroups]\nmatch = /no-such-*\nevents = r1 cs\n"
                   "[soft:cgroups]\nmatch = /soft\nevents = cs\n");
    simulated_mkdir(&job);
    simulated_mkdir(&soft);
    run_on(2, &job);
    run_on(3, &soft);
    fixture_wait(3000);
    collector_pause(fixture.collector, true);
    fixture_wait(0);
    frozen = machine_total("cs");
    run_job(1, &inside, 1000);
    fixture_fetch();
    assert_true(machine_total("cs") == frozen);
    assert_true(isnan(fixture_value("cgroup.r1", "/no-such-job")));
    assert_string_equal(fixture_state("cgroup.r1"), "paused");
    assert_string_equal(fixture_state("cgroup.cs"), "counting");
    collector_pause(fixture.collector, false);
    fixture_wait(0);
    fixture_fetch();
    assert_true(machine_total("cs") == frozen);
    assert_near(fixture_value("cgroup.cs", "/no-such-job"), 4000 * fixture_true_rate("cs", 2),
                1e-6);
    assert_near(fixture_value("cgroup.r1", "/no-such-job"), 3000 * 3001, 1e-6);
    assert_near(fixture_value("cgroup.cs", "/no-such-inside"), 1000 * fixture_true_rate("cs", 1),
                1e-6);
    assert_true(isnan(fixture_value("cgroup.r1", "/no-such-inside")));
    assert_near(coverage_of("/no-such-job"), 0.75, 1e-3);
    assert_true(coverage_of("/no-such-inside") == 0 && coverage_of("/soft") == 1);
}

TEST(a_cgroup_that_waited_for_room_is_whole)
{
    const struct simulated_cgroup first = {1ULL << 40, &root, "no-such-1"};
    const struct simulated_cgroup second = {first.id + 1, &root, "no-such-2"};

    start_with_bpf("[cgroups]\nmatch = /no-such-*\nevents = r1\nmax_cgroups = 1\n");
    simulated_mkdir(&first);
    simulated_mkdir(&second);
    run_on(2, &second);
    fixture_wait(1000);
    fetch_only("cgroup.r1");
    assert_string_equal(fixture_instances("cgroup.r1"), "/no-such-1");
    simulated_rmdir(&first);
    fetch_only("cgroup.r1");
    assert_near(fixture_value("cgroup.r1", "/no-such-2"), 1000 * 3001, 1e-9);
    assert_true(coverage_of("/no-such-2") == 1);
}

TEST(finished_cgroups_past_the_limit_are_counted_as_dropped)
{
    struct simulated_cgroup jobs[FINISHED_PER_RUNNING + 5];

    start_with_bpf("[cgroups]\nmatch = /no-such-*\nevents = r1\nmax_cgroups = 1\n");
    run_jobs(jobs, COUNT_OF(jobs));
    assert_int_equal(collector_status(fixture.collector).cgroups_finished, FINISHED_PER_RUNNING);
    assert_int_equal(collector_status(fixture.collector).cgroups_dropped, 5);
    assert_true(isnan(fixture_value("cgroup.r1", "/no-such-4")));
    assert_false(isnan(fixture_value("cgroup.r1", "/no-such-5")));
}

static int instance_id_of(const char *path)
{
    return cgroup_rows_at(&fixture.collector->monitor.cgroups, path)->row.instance_id;
}

TEST(a_total_that_starts_again_does_not_fall_under_one_instance_id)
{
    struct simulated_cgroup service = {1ULL << 41, &root, "no-such-service"};
    struct simulated_cgroup jobs[FINISHED_PER_RUNNING];
    int first_id, second_id;

    start_with_bpf("[cgroups]\nmatch = /no-such-*\nevents = r1\nmax_cgroups = 1\n");
    run_job(2, &service, 100);
    fetch_only("cgroup.r1");
    fixture_wait(121000);
    first_id = instance_id_of("/no-such-service");
    fetch_only("cgroup.r1");
    service.id++;
    run_job(2, &service, 10);
    fetch_only("cgroup.r1");
    assert_near(fixture_value("cgroup.r1", "/no-such-service"), 10 * 3001, 1e-9);
    second_id = instance_id_of("/no-such-service");
    assert_int_not_equal(second_id, first_id);

    run_jobs(jobs, COUNT_OF(jobs));
    service.id++;
    run_job(2, &service, 1);
    fetch_only("cgroup.r1");
    assert_near(fixture_value("cgroup.r1", "/no-such-service"), 3001, 1e-9);
    assert_int_not_equal(instance_id_of("/no-such-service"), first_id);
    assert_int_not_equal(instance_id_of("/no-such-service"), second_id);

    fixture_wait(121000);
    fetch_only("cgroup.r1");
    fixture_wait(300000);
    service.id++;
    run_job(2, &service, 1);
    fetch_only("cgroup.r1");
    assert_int_equal(instance_id_of("/no-such-service"), first_id);
}

TEST(a_path_that_is_chosen_again_does_not_fall_under_one_instance_id)
{
    static const char config[] = "[cgroups]\nmatch = /\nevents = r1\n";
    int first_id;

    start_with_bpf(config);
    fixture_wait(1000);
    first_id = instance_id_of("/");
    fixture_reload("[dynamic]\nr1\n");
    fixture_reload(config);
    assert_int_not_equal(instance_id_of("/"), first_id);
}

TEST(a_path_is_not_whole_after_an_uncounted_run_whose_end_came_late)
{
    struct cgroup_rows *table;

    start_with_bpf("[cgroups]\nmatch = /no-such-*\nevents = r1\n");
    table = &fixture.collector->monitor.cgroups;
    cgroup_rows_set_counted(table, cgroup_rows_add(table, "/no-such-job", 1, clock_now()), false);
    cgroup_rows_add(table, "/no-such-job", 2, clock_now());
    assert_true(isnan(coverage_of("/no-such-job")));
}

/* With max_cgroups = 1, the job is behind one that is served and one that waits. */
static void run_job_uncounted(const struct simulated_cgroup *job)
{
    const struct simulated_cgroup first = {job->id + 1, &root, "no-such-1"};
    const struct simulated_cgroup second = {job->id + 2, &root, "no-such-2"};

    simulated_mkdir(&first);
    simulated_mkdir(&second);
    run_job(2, job, 0);
    simulated_rmdir(&first);
    simulated_rmdir(&second);
}

TEST(a_run_is_credited_though_the_next_one_finds_no_room)
{
    const struct simulated_cgroup counted = {1ULL << 40, &root, "no-such-job"};
    const struct simulated_cgroup uncounted = {counted.id + 10, &root, "no-such-job"};

    start_with_bpf("[cgroups]\nmatch = /no-such-*\nmax_cgroups = 1\nevents = r1\n");
    simulated_mkdir(&(struct simulated_cgroup){counted.id - 1, &root, "no-such-0"});
    run_job(2, &counted, 100);
    run_job_uncounted(&uncounted);
    fetch_only("cgroup.r1");
    assert_near(fixture_value("cgroup.r1", "/no-such-job"), 100 * 3001, 1e-9);
}

/* Jobs come, go and come again under a few paths, more of them at once than may be served. */
TEST(each_path_has_the_sum_of_its_jobs_whatever_their_order)
{
    enum {
        PATHS = 40,
        ROUNDS = 4000
    };
    struct simulated_cgroup *all = pool_alloc(&fixture.pool, ROUNDS, sizeof(*all));
    const struct simulated_cgroup *existing[PATHS] = {NULL};
    double expected[PATHS] = {0};

    start_with_bpf("[cgroups]\nmatch = /no-such-*\nevents = r1\nmax_cgroups = 25\nlinger = 1h\n");
    for (uint64_t round = 0; round < ROUNDS; round++) {
        uint64_t path = random_below(PATHS), milliseconds = random_below(5);

        if (!existing[path]) {
            all[round] = (struct simulated_cgroup){
                (1ULL << 40) + round, &root, pool_printf(&fixture.pool, "no-such-%d", (int)path)};
            simulated_mkdir(existing[path] = &all[round]);
        }
        run_on(2, existing[path]);
        fixture_wait(milliseconds);
        run_on(2, &root);
        expected[path] += 3001 * (double)milliseconds;
        if (random_below(2)) {
            simulated_rmdir(existing[path]);
            existing[path] = NULL;
        }
        if (!random_below(8))
            fetch_only("cgroup.r1");
    }
    for (int path = 0; path < PATHS; path++)
        if (existing[path])
            simulated_rmdir(existing[path]);
    fetch_only("cgroup.r1");
    for (int path = 0; path < PATHS; path++)
        assert_true(fixture_value("cgroup.r1", pool_printf(&fixture.pool, "/no-such-%d", path)) ==
                    expected[path]);
}

TEST(a_job_that_no_scan_saw_has_its_whole_count_for_a_while)
{
    const struct simulated_cgroup job = {1ULL << 40, &root, "no-such-job"};
    const struct simulated_cgroup step = {job.id + 1, &job, "step"};

    start_with_bpf("[cgroups]\nmatch = /no-such-*\nevents = r1\nlinger = 10\n");
    simulated_mkdir(&job);
    run_job(2, &step, 10);
    simulated_rmdir(&job);
    for (int second = 0; second < 9; second++) {
        fixture_wait(1000);
        fetch_only("cgroup.r1");
        assert_near(fixture_value("cgroup.r1", "/no-such-job"), 10 * 3001, 1e-9);
    }
    assert_true(coverage_of("/no-such-job") == 1);
    fixture_wait(100000);
    assert_string_equal(fixture_instances("cgroup.r1"), "/no-such-job");
    fetch_only("cgroup.r1");
    assert_string_equal(fixture_instances("cgroup.r1"), "");
}

TEST(a_finished_job_keeps_its_count_through_hotplug_and_changes_of_method)
{
    static const char bpf[] = "[cgroups]\nmatch = /no-such-*\nevents = r1\n";
    const struct simulated_cgroup job = {1ULL << 40, &root, "no-such-job"};

    start_with_bpf(bpf);
    fixture_hotplug(9, false, "0-3,8,10-11", true);
    run_job(2, &job, 10);
    for (int step = 0; step < 4; step++) {
        if (step == 1)
            fixture_reload(pool_printf(&fixture.pool, "%s[agent]\ncgroup_method = events\n", bpf));
        else if (step == 2)
            fixture_hotplug(9, true, "0-3,8-11", true);
        else if (step == 3)
            fixture_reload(pool_printf(&fixture.pool, "%sevents = r2\n", bpf));
        fixture_wait(1000);
        fixture_fetch();
        assert_near(fixture_value("cgroup.r1", "/no-such-job"), 10 * 3001, 1e-9);
    }
    assert_string_equal(collector_cgroup_method(fixture.collector), "bpf");
    assert_true(isnan(fixture_value("cgroup.r2", "/no-such-job")));
}

TEST(a_short_job_has_a_value_though_it_ran_on_one_core_type)
{
    const struct simulated_cgroup job = {1ULL << 40, &root, "no-such-job"};

    start_with_bpf_on("alder-lake", "[cgroups]\nmatch = /no-such-*\nevents = cycles\n");
    run_job(0, &job, 10);
    fetch_only("cgroup.cycles");
    assert_true(fixture_value("cgroup.cycles", "/no-such-job") > 0);
}

TEST(rows_are_used_again_though_no_client_fetches)
{
    const uint64_t batch = NOTICES_WAKEUP_SIZE / sizeof(struct notice) + 1, count = 80 * batch;
    struct simulated_cgroup *jobs = pool_alloc(&fixture.pool, count, sizeof(*jobs));

    start_with_bpf("[cgroups]\nmatch = /\nevents = r1\nmax_cgroups = 1\n");
    for (uint64_t i = 0; i < count; i++) {
        jobs[i] = (struct simulated_cgroup){(1ULL << 40) + i, &root, "job"};
        run_on(0, &jobs[i]);
        fixture_wait(10);
        if (i % batch == 0)
            collector_poll(fixture.collector);
    }
    fixture_fetch();
    assert_int_equal(collector_status(fixture.collector).cgroup_overflows, 0);
}

TEST(rows_are_used_again_and_a_full_table_harms_no_other_count)
{
    enum {
        JOBS = 2000
    };
    struct simulated_cgroup *jobs = pool_alloc(&fixture.pool, JOBS, sizeof(*jobs));
    const struct simulated_cgroup **all = pool_alloc(&fixture.pool, JOBS, sizeof(*all));
    const struct simulated_cgroup late = {1ULL << 41, &root, "late"};

    start_with_bpf("[cgroups]\nmatch = / /late\nevents = r1\nmax_cgroups = 2\n");
    for (uint64_t i = 0; i < JOBS; i++) {
        jobs[i] = (struct simulated_cgroup){(1ULL << 40) + i, &root, "job"};
        run_on(0, all[i] = &jobs[i]);
        fixture_wait(10);
        if (i % 50 == 0)
            fetch_only("cgroup.r1");
    }
    assert_int_equal(collector_status(fixture.collector).cgroup_overflows, 0);
    for (uint64_t i = 0; i < JOBS; i++)
        jobs[i].id += JOBS;
    run_on(0, &root);
    simulated_run(0, all, JOBS);
    assert_near(fixture_rate("cgroup.r1", "/"), machine_rate(1), 1e-3);
    simulated_run(0, NULL, 0);
    for (uint64_t i = 0; i < JOBS; i++) {
        jobs[i].id += JOBS;
        simulated_mkdir(&jobs[i]);
    }
    simulated_mkdir(&late);
    run_on(2, &late);
    fixture_wait(1000);
    fetch_only("cgroup.r1");
    assert_near(fixture_rate("cgroup.r1", "/late"), 3001, 1e-6);
    assert_false(coverage_of("/late") == 1);
    assert_true(collector_status(fixture.collector).cgroup_overflows > 0);
    assert_contains(fixture_problems(), "warning 1: BPF's table of 1028 cgroups has been full");
    run_on(2, &root);
    fixture_reload("[cgroups]\nmatch = /\nevents = r1\n");
    assert_null(strstr(fixture_problems(), "has been full"));
    assert_true(collector_status(fixture.collector).cgroup_overflows > 0);
}

TEST(events_past_the_limit_are_refused)
{
    const char *config = "[cgroups]\nmatch = /\n";

    for (int i = 1; i <= ATTRIBUTED_MAX + 1; i++)
        config = pool_printf(&fixture.pool, "%sevents = r%x\n", config, i);
    start_with_bpf(config);
    assert_non_null(fixture_series("cgroup.r40"));
    assert_contains(fixture_problems(), "error 67: r41: left out: at most 64 events");
}

TEST(a_one_event_group_that_starved_gets_its_value_back)
{
    fixture_use("sparse");
    fixture_start("[cgroups]\nmatch = /\nevents = r3\n");
    if (!fixture.collector->monitor.cgroups.hierarchy.mount_point) {
        print_message("no cgroup hierarchy is mounted\n");
        skip();
    }
    fixture_wait(1000);
    fixture_fetch();
    simulated_pin(1, 4);
    fixture_wait(200);
    simulated_set_idle(1, true);
    fixture_fetch();
    assert_true(isnan(fixture_value("cgroup.r3", "/")));
    fixture_wait(1000);
    fixture_fetch();
    assert_near(fixture_rate("cgroup.r3", "/"), machine_rate(3) - 2003, 1e-6);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(patterns_match_as_a_search_of_every_way_does),
        FIXTURE_TEST(a_walk_without_a_free_descriptor_still_finds_the_hierarchy),
        FIXTURE_TEST(an_exclude_that_can_have_no_effect_is_reported),
        FIXTURE_TEST(named_sections_stand_apart_and_plain_ones_merge),
        FIXTURE_TEST(a_bad_line_says_what_is_wrong),
        FIXTURE_TEST(a_path_gives_its_labels),
        FIXTURE_TEST(cgroups_share_the_counters_and_a_fetch_interrupts_each_cpu_once),
        FIXTURE_TEST(ipc_has_one_name_and_takes_no_more_counters_however_its_events_are_written),
        FIXTURE_TEST(ipc_is_served_for_the_sections_that_count_both_events),
        FIXTURE_TEST(the_root_has_the_machine_s_count_through_every_change),
        FIXTURE_TEST(a_starved_group_is_split_though_only_cgroups_are_fetched),
        FIXTURE_TEST(hotplug_that_was_not_announced_is_found_by_a_fetch_of_cgroups),
        FIXTURE_TEST(a_birth_or_death_makes_no_plan_and_no_catalog),
        FIXTURE_TEST(a_pause_takes_only_what_needs_a_counter_and_coverage_shows_it),
        FIXTURE_TEST(a_cgroup_that_waited_for_room_is_whole),
        FIXTURE_TEST(finished_cgroups_past_the_limit_are_counted_as_dropped),
        FIXTURE_TEST(a_total_that_starts_again_does_not_fall_under_one_instance_id),
        FIXTURE_TEST(a_path_that_is_chosen_again_does_not_fall_under_one_instance_id),
        FIXTURE_TEST(a_path_is_not_whole_after_an_uncounted_run_whose_end_came_late),
        FIXTURE_TEST(a_run_is_credited_though_the_next_one_finds_no_room),
        FIXTURE_TEST(each_path_has_the_sum_of_its_jobs_whatever_their_order),
        FIXTURE_TEST(a_job_that_no_scan_saw_has_its_whole_count_for_a_while),
        FIXTURE_TEST(a_finished_job_keeps_its_count_through_hotplug_and_changes_of_method),
        FIXTURE_TEST(a_short_job_has_a_value_though_it_ran_on_one_core_type),
        FIXTURE_TEST(rows_are_used_again_though_no_client_fetches),
        FIXTURE_TEST(rows_are_used_again_and_a_full_table_harms_no_other_count),
        FIXTURE_TEST(events_past_the_limit_are_refused),
        FIXTURE_TEST(a_one_event_group_that_starved_gets_its_value_back),
    };

    return cmocka_run_group_tests_name("cgroups", tests, NULL, NULL);
}
