/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "unit/fixture.h"

#include <libgen.h>
#include <spawn.h>
#include <sys/wait.h>

#include "collector/value.h"
#include "common/hash.h"
#include "common/text.h"

struct fixture fixture;
static uint64_t random_state;

static void run(const char *const *command)
{
    pid_t child;
    int status;

    assert_int_equal(posix_spawnp(&child, command[0], NULL, NULL, (char **)command, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int fixture_setup(void **unused)
{
    (void)unused;
    simulated_reset();
    random_state = 0;
    fixture = (struct fixture){0};
    if (!(fixture.directory = mkdtemp(pool_copy(&fixture.pool, "/tmp/perfevent-unit.XXXXXX"))))
        return -1;
    fixture.config_path = pool_printf(&fixture.pool, "%s/perfevent.conf", fixture.directory);
    fixture.sysfs = pool_printf(&fixture.pool, "%s/sys", fixture.directory);
    setenv("SYSFS_PREFIX", fixture.sysfs, 1);
    setenv("SYSFS_MOUNT_POINT", fixture.sysfs, 1);
    setenv("PROCFS_MOUNT_POINT", pool_printf(&fixture.pool, "%s/proc", fixture.sysfs), 1);
    unsetenv("PERFEVENT_TABLES");
    unsetenv("PERF_CPUID");
    /* So that libpfm encodes PMU::EVENT alike on every x86 host. */
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    return 0;
}

static void stop_collector(void)
{
    /* A test's cgroups are on its stack. */
    simulated_stop_cgroups();
    if (fixture.collector)
        agent_free(&fixture.agent);
    fixture.agent = (struct agent){.pcp_domain = PERFEVENT_DOMAIN};
    fixture.collector = NULL;
    assert_int_equal(simulated.open_now, 0);
}

int fixture_teardown(void **unused)
{
    (void)unused;
    stop_collector();
    run((const char *[]){"rm", "-rf", fixture.directory, NULL});
    pool_free(&fixture.pool);
    return 0;
}

void check_contains(const char *text, const char *part, const char *file, int line)
{
    if (!text || !strstr(text, part))
        _assert_string_equal(text ?: "(null)", part, file, line);
}

void check_near(double value, double expected, double tolerance, const char *file, int line)
{
    _assert_true(fabs(value - expected) <= fabs(expected) * tolerance,
                 pool_printf(&fixture.pool, "%.17g is near %.17g", value, expected), file, line);
}

uint64_t random_below(uint64_t bound)
{
    random_state++;
    return hash_bytes(0, &random_state, sizeof(random_state)) % bound;
}

const char *pick(const char *const *choices, size_t count)
{
    return choices[random_below(count)];
}

void fixture_use(const char *machine)
{
    stop_collector();
    run((const char *[]){"rm", "-rf", fixture.sysfs, NULL});
    run((const char *[]){"cp", "-r", pool_printf(&fixture.pool, "build/machines/%s", machine),
                         fixture.sysfs, NULL});
}

void fixture_write(const char *path, const char *content)
{
    char *full = pool_printf(&fixture.pool, "%s/%s", fixture.directory, path);
    char *directory = dirname(pool_copy(&fixture.pool, full));
    FILE *file;

    if (!content) {
        run((const char *[]){"rm", "-r", full, NULL});
        return;
    }
    if (access(directory, F_OK) < 0)
        run((const char *[]){"mkdir", "-p", directory, NULL});
    /* A new file, since some file systems write a truncated one out at once. */
    unlink(full);
    assert_non_null(file = fopen(full, "w"));
    fputs(content, file);
    fclose(file);
}

void fixture_start(const char *config)
{
    struct collector_options options = {.config_path = fixture.config_path,
                                        .old_names = fixture.old_names};

    stop_collector();
    fixture_write("perfevent.conf", config);
    list_add(&fixture.pool, &options.bundle_directories, "config/bundles");
    fixture.collector = fixture.agent.collector = collector_new(&options);
    collector_start(fixture.collector, COLLECTOR_COUNTING, clock_now() + 2 * SECOND);
}

void fixture_reload(const char *config)
{
    fixture_write("perfevent.conf", config);
    assert_int_equal(collector_reload(fixture.collector), 0);
}

void fixture_wait(uint64_t milliseconds)
{
    uint64_t end = clock_now() + milliseconds * MILLISECOND, next;

    while ((next = collector_step(fixture.collector)) <= end && clock_now() <= end)
        clock_sleep_until(next);
    clock_sleep_until(end);
}

void fixture_fetch(void)
{
    collector_want_all(fixture.collector);
    collector_read(fixture.collector);
    collector_fetched(fixture.collector);
}

void fixture_hotplug(int cpu, bool online, const char *online_cpus, bool uevent)
{
    fixture_write("sys/devices/system/cpu/online", online_cpus);
    simulated_set_online(cpu, online);
    if (uevent)
        collector_cpu_changed(fixture.collector, cpu);
}

static struct series *find_series(const char *name)
{
    list_each (series, &fixture.collector->series->outputs) {
        if (strcmp((*series)->name, name) == 0)
            return *series;
        if ((*series)->total && strcmp((*series)->total->name, name) == 0)
            return (*series)->total;
    }
    return NULL;
}

struct series *fixture_series(const char *name)
{
    struct series *series = find_series(name);

    return series && !series->refusal ? series : NULL;
}

static double row_value(const struct series *series, const char *instance)
{
    rows_each (const struct row, row, series->row_sum->rows) {
        struct row_total total = row_sum_total(series->row_sum, row, row->sections);

        if (row->is_served && total.has_count && (!instance || strcmp(row->name, instance) == 0))
            return series->measure == MEASURE_REAL ? total.amount.real : (double)total.amount.whole;
    }
    return NAN;
}

double fixture_value(const char *name, const char *instance)
{
    struct series *series = fixture_series(name);

    if (series && series->row_sum)
        return row_value(series, instance);
    for (size_t i = 0; series && i < series->values.count; i++) {
        struct instance_value *value = &series->values.at[i];

        if ((!instance || strcmp(value->instance->name, instance) == 0) &&
            value_has_count(value, fixture.collector->monitor.paused))
            return series->measure == MEASURE_REAL ? value_real(value) : (double)value_whole(value);
    }
    return NAN;
}

double fixture_rate(const char *name, const char *instance)
{
    double before;

    fixture_wait(10);
    fixture_fetch();
    before = fixture_value(name, instance);
    fixture_wait(1000);
    fixture_fetch();
    return (fixture_value(name, instance) - before) / 1000;
}

const struct evsel *fixture_evsel(const char *name)
{
    const struct series *series = find_series(name);

    if (series && series->output->operands.count)
        return series->output->operands.at[0].evsel;
    fail_msg("%s has no encoding:\n%s", name, fixture_problems());
    abort();
}

double fixture_true_rate(const char *name, int cpu)
{
    return (double)simulated_rate(&fixture_evsel(name)->encoding, cpu);
}

const char *fixture_state(const char *name)
{
    const struct series *series = find_series(name);

    return series ? state_name(health_state(fixture.collector, series)) : "unknown";
}

const char *fixture_names(void)
{
    text_list names = {0};

    list_each (series, &fixture.collector->series->outputs)
        if (!(*series)->refusal)
            list_add(&fixture.pool, &names, (*series)->name);
    return text_join(&fixture.pool, &names, " ", SIZE_MAX);
}

const char *fixture_instances(const char *name)
{
    const struct series *series = fixture_series(name);
    text_list names = {0};

    if (!series)
        return fixture_problems();
    if (series->row_sum) {
        rows_each (const struct row, row, series->row_sum->rows)
            if (row->is_served)
                list_add(&fixture.pool, &names, row->name);
    } else {
        list_each (value, &series->values)
            list_add(&fixture.pool, &names, value->instance->name);
    }
    return text_join(&fixture.pool, &names, " ", SIZE_MAX);
}

const char *fixture_groups(int cpu)
{
    const struct series_set *set = fixture.collector->series;
    const char *wanted = pool_printf(&fixture.pool, "/cpu%d/", cpu);
    text_list groups = {0};

    for (size_t i = 0; i < set->groups.count; i++)
        if (strstr(set->group_enabled.values.at[i].instance->name, wanted))
            list_add(&fixture.pool, &groups, set->groups.at[i].members);
    return text_join(&fixture.pool, &groups, " | ", SIZE_MAX);
}

const char *fixture_problems(void)
{
    struct problems problems = {.pool = &fixture.pool};
    text_list lines = {0};

    collector_report(fixture.collector, &problems);
    list_each (problem, &problems.list)
        list_add(&fixture.pool, &lines,
                 pool_printf(&fixture.pool, "%s %d:%s", severity_name(problem->severity),
                             problem->line, strchr(problem->text, ' ')));
    return text_join(&fixture.pool, &lines, "\n", SIZE_MAX);
}
