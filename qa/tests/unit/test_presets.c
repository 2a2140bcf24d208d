/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which cgroups each preset chooses, on the layouts of the managers. */
#include "unit/fixture.h"

#include "collector/cgroup_report.h"
#include "machine/cgroup_match.h"

#define ID "c123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod0f5e1d2c_3b4a.slice"
#define USER "/user.slice/user-1000.slice"
#define STEPD "/system.slice/node1_slurmstepd.scope"
#define ALL "services users containers pods jobs"

/* `preset` chooses the path by itself. `is_inside` means that another chooses a cgroup above. */
static const struct {
    const char *path, *preset;
    bool is_inside;
} cgroups[] = {
    {"/", "", false},
    {"/init.scope", "", false},
    {"/system.slice", "", false},
    {"/system.slice/cron.service", "services", false},
    {"/system.slice/system-getty.slice/getty@tty1.service", "services", false},
    {"/site.slice/db.service", "services", false},
    {"/system.slice/nested.service/system.slice/cron.service", "", true},
    {"/system.slice/quadlet.service/libpod-" ID ".scope", "containers", true},
    {"/user.slice", "", false},
    {USER, "users", false},
    {USER "/session-3.scope", "", true},
    {USER "/user@1000.service", "services", true},
    {USER "/user@1000.service/user.slice/libpod-" ID ".scope", "containers", true},
    {"/system.slice/docker-" ID ".scope", "containers", false},
    {"/docker/" ID, "containers", false},
    {"/machine.slice/libpod-" ID ".scope", "containers", false},
    {"/machine.slice/libpod-" ID ".scope/container", "", true},
    {"/machine.slice/libpod-" ID ".scope/system.slice/cron.service", "services", true},
    {"/machine.slice/libpod-conmon-" ID ".scope", "", false},
    {"/machine.slice/machine-libpod_pod_" ID ".slice", "", false},
    {"/machine.slice/machine-libpod_pod_" ID ".slice/libpod-" ID ".scope", "containers", false},
    {"/machine.slice/machine-qemu\\x2d1\\x2dweb.scope", "containers", false},
    {"/lxc.payload.web", "containers", false},
    {"/lxc.monitor.web", "", false},
    {"/kubepods.slice", "", false},
    {"/kubepods.slice/kubepods-burstable.slice", "", false},
    {"/kubepods.slice/kubepods-pod0f5e1d2c_3b4a.slice", "pods", false},
    {POD, "pods", false},
    {POD "/cri-containerd-" ID ".scope", "containers", true},
    {POD "/crio-" ID ".scope", "containers", true},
    {POD "/crio-conmon-" ID ".scope", "", true},
    {"/kubepods/pod0f5e1d2c-3b4a", "pods", false},
    {"/kubepods/burstable/pod0f5e1d2c-3b4a", "pods", false},
    {"/kubepods/burstable/pod0f5e1d2c-3b4a/" ID, "containers", true},
    {STEPD, "", false},
    {STEPD "/system", "", false},
    {STEPD "/job_7", "jobs", false},
    {STEPD "/job_7/step_batch", "", true},
    {"/system.slice/slurmstepd.scope/job_4182", "jobs", false},
    {"/system.slice/slurmstepd.scope/s5K1KKYAYG5D00", "jobs", false},
};

static const cgroup_section_list *load(const char *lines)
{
    fixture_use("vm");
    fixture_start(pool_printf(&fixture.pool, "[cgroups]\nevents = cs\n%s\n", lines));
    return &fixture.collector->config->cgroups;
}

static void assert_chosen(const cgroup_section_list *sections, const char *path, bool is_wanted)
{
    if ((cgroup_match_path(sections, path) != 0) != is_wanted)
        fail_msg("%s is %s", path, is_wanted ? "left out" : "chosen");
}

TEST(each_preset_chooses_its_own_kind)
{
    static const char *const presets[] = {"services", "users", "containers", "pods", "jobs"};

    for (size_t i = 0; i < COUNT_OF(presets); i++) {
        const cgroup_section_list *sections =
            load(pool_printf(&fixture.pool, "preset = %s", presets[i]));

        for (size_t j = 0; j < COUNT_OF(cgroups); j++)
            assert_chosen(sections, cgroups[j].path, strcmp(cgroups[j].preset, presets[i]) == 0);
    }
}

TEST(together_they_count_nothing_twice)
{
    const cgroup_section_list *sections = load("preset = " ALL);

    for (size_t i = 0; i < COUNT_OF(cgroups); i++)
        assert_chosen(sections, cgroups[i].path, *cgroups[i].preset && !cgroups[i].is_inside);
}

TEST(match_adds_to_presets_and_exclude_takes_from_them)
{
    const cgroup_section_list *sections = load("preset = users, Services\nexclude = **/cron.*\n"
                                               "match = /user.slice/*/session-*");

    assert_chosen(sections, USER, true);
    assert_chosen(sections, USER "/session-3.scope", true);
    assert_chosen(sections, "/system.slice/ssh.service", true);
    assert_chosen(sections, "/system.slice/cron.service", false);
    assert_null(strstr(fixture_problems(), "excludes nothing"));
}

TEST(another_section_may_look_inside)
{
    const cgroup_section_list *sections =
        load("preset = pods\n[inside:cgroups]\npreset = containers\nevents = cs");

    assert_int_equal(cgroup_match_path(sections, POD), 1);
    assert_int_equal(cgroup_match_path(sections, POD "/crio-" ID ".scope"), 2);
}

TEST(an_unknown_preset_costs_only_itself)
{
    assert_chosen(load("preset = service jobs xyzzy"), STEPD "/job_7", true);
    assert_contains(fixture_problems(),
                    "error 3: unknown preset 'service'; did you mean 'services'?");
    assert_contains(fixture_problems(), "'xyzzy'; there are services, users, containers, pods");
}

/* Whether the running agent would count such a cgroup. */
static bool counts(const char *path)
{
    if (!fixture.collector->monitor.cgroups.hierarchy.mount_point) {
        print_message("no cgroup hierarchy is mounted\n");
        skip();
    }
    return cgroup_match_path(fixture.collector->monitor.cgroups.sections, path);
}

TEST(optional_presets_never_fall_back_to_the_events_method)
{
    static const char config[] = "[cgroups]\nevents = cs\npreset = jobs optional\n";

    fixture_use("vm");
    fixture_start(config);
    assert_false(counts(STEPD "/job_7"));
    assert_string_equal(collector_cgroup_method(fixture.collector), "none");
    assert_contains(fixture_problems(), "note 3: these presets are not counted, as the ");
    assert_null(strstr(fixture_problems(), "its own descriptors"));

    fixture_reload(pool_printf(&fixture.pool, "%spreset = users\n", config));
    assert_false(counts(STEPD "/job_7"));
    assert_true(counts(USER));
    assert_string_equal(collector_cgroup_method(fixture.collector), "events");

    fixture_reload(pool_printf(&fixture.pool, "%s[agent]\ncgroup_method = events\n", config));
    assert_true(counts(STEPD "/job_7"));
    assert_null(strstr(fixture_problems(), "not counted"));

    simulated.has_bpf = true;
    fixture_reload(config);
    assert_true(counts(STEPD "/job_7"));
    assert_string_equal(collector_cgroup_method(fixture.collector), "bpf");
    assert_null(strstr(fixture_problems(), "not counted"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(each_preset_chooses_its_own_kind),
        FIXTURE_TEST(together_they_count_nothing_twice),
        FIXTURE_TEST(match_adds_to_presets_and_exclude_takes_from_them),
        FIXTURE_TEST(another_section_may_look_inside),
        FIXTURE_TEST(an_unknown_preset_costs_only_itself),
        FIXTURE_TEST(optional_presets_never_fall_back_to_the_events_method),
    };

    return cmocka_run_group_tests_name("presets", tests, NULL, NULL);
}
