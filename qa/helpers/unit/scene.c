/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "unit/scene.h"

#include <libgen.h>
#include <spawn.h>
#include <sys/wait.h>

#include "collector/cell.h"
#include "common/text.h"

struct scene scene;
static uint64_t random_state;

static void run(const char *const *command)
{
    pid_t child;
    int status;

    assert_int_equal(posix_spawnp(&child, command[0], NULL, NULL, (char **)command, environ), 0);
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int scene_setup(void **unused)
{
    (void)unused;
    simulated_reset();
    random_state = 0;
    scene = (struct scene){0};
    if (!(scene.directory = mkdtemp(pool_copy(&scene.pool, "/tmp/perfevent-unit.XXXXXX"))))
        return -1;
    scene.config_path = pool_printf(&scene.pool, "%s/perfevent.conf", scene.directory);
    scene.sysfs = pool_printf(&scene.pool, "%s/sys", scene.directory);
    setenv("SYSFS_PREFIX", scene.sysfs, 1);
    setenv("SYSFS_MOUNT_POINT", scene.sysfs, 1);
    /* So that libpfm encodes PMU::EVENT alike on every x86 host. */
    setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
    return 0;
}

static void stop(void)
{
    if (scene.collector)
        agent_free(&scene.agent);
    scene.agent = (struct agent){.pcp_domain = PERFEVENT_DOMAIN};
    scene.collector = NULL;
    assert_int_equal(simulated.open_now, 0);
}

int scene_teardown(void **unused)
{
    (void)unused;
    stop();
    run((const char *[]){"rm", "-rf", scene.directory, NULL});
    pool_free(&scene.pool);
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
                 pool_printf(&scene.pool, "%.17g is near %.17g", value, expected), file, line);
}

uint64_t random_below(uint64_t bound)
{
    random_state++;
    return hash_bytes(0, &random_state, sizeof(random_state)) % bound;
}

void scene_use(const char *machine)
{
    stop();
    run((const char *[]){"rm", "-rf", scene.sysfs, NULL});
    run((const char *[]){"cp", "-r", pool_printf(&scene.pool, "build/machines/%s", machine),
                         scene.sysfs, NULL});
}

void scene_write(const char *path, const char *content)
{
    char *full = pool_printf(&scene.pool, "%s/%s", scene.directory, path);
    char *directory = dirname(pool_copy(&scene.pool, full));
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

void scene_start(const char *config)
{
    struct collector_options options = {.config_path = scene.config_path,
                                        .old_names = scene.old_names};

    stop();
    scene_write("perfevent.conf", config);
    list_add(&scene.pool, &options.bundle_directories, "config/bundles");
    scene.collector = &scene.agent.collector;
    collector_init(scene.collector, &options);
    collector_start(scene.collector, false, clock_now() + 2 * SECOND);
}

void scene_reload(const char *config)
{
    scene_write("perfevent.conf", config);
    assert_int_equal(collector_reload(scene.collector), 0);
}

void scene_wait(uint64_t milliseconds)
{
    uint64_t end = clock_now() + milliseconds * MILLISECOND, next;

    while ((next = collector_step(scene.collector)) <= end && clock_now() <= end)
        clock_sleep_until(next);
    clock_sleep_until(end);
}

void scene_fetch(void)
{
    monitor_want_all(&scene.collector->monitor);
    collector_read(scene.collector);
    collector_fetched(scene.collector);
}

void scene_plug(int cpu, bool online, const char *online_cpus, bool uevent)
{
    scene_write("sys/devices/system/cpu/online", online_cpus);
    simulated_set_online(cpu, online);
    if (uevent)
        collector_cpu_changed(scene.collector, cpu);
}

static struct series *find_series(const char *name)
{
    list_each (series, &scene.collector->series->outputs) {
        if (strcmp((*series)->name, name) == 0)
            return *series;
        if ((*series)->total && strcmp((*series)->total->name, name) == 0)
            return (*series)->total;
    }
    return NULL;
}

struct series *scene_series(const char *name)
{
    struct series *series = find_series(name);

    return series && !series->refusal ? series : NULL;
}

double scene_value(const char *name, const char *instance)
{
    struct series *series = scene_series(name);

    for (size_t i = 0; series && i < series->cells.count; i++) {
        struct cell *cell = &series->cells.at[i];

        if ((!instance || strcmp(cell->instance->name, instance) == 0) &&
            cell_has_count(cell, scene.collector->monitor.paused))
            return series->measure == MEASURE_REAL ? cell_real(cell) : (double)cell_whole(cell);
    }
    return NAN;
}

double scene_rate(const char *name, const char *instance)
{
    double before;

    scene_wait(10);
    scene_fetch();
    before = scene_value(name, instance);
    scene_wait(1000);
    scene_fetch();
    return (scene_value(name, instance) - before) / 1000;
}

const struct source *scene_source(const char *name)
{
    const struct series *series = find_series(name);

    if (series && series->output->operands.count)
        return series->output->operands.at[0].source;
    fail_msg("%s has no encoding:\n%s", name, scene_problems());
    abort();
}

double scene_true_rate(const char *name, int cpu)
{
    return (double)simulated_rate(&scene_source(name)->encoding, cpu);
}

const char *scene_state(const char *name)
{
    const struct series *series = find_series(name);

    return series ? state_name(health_of(series, &scene.collector->monitor).state) : "unknown";
}

const char *scene_names(void)
{
    text_list names = {0};

    list_each (series, &scene.collector->series->outputs)
        if (!(*series)->refusal)
            list_add(&scene.pool, &names, (*series)->name);
    return text_join(&scene.pool, &names, " ", SIZE_MAX);
}

const char *scene_instances(const char *name)
{
    const struct series *series = scene_series(name);
    text_list names = {0};

    if (!series)
        return scene_problems();
    list_each (cell, &series->cells)
        list_add(&scene.pool, &names, cell->instance->name);
    return text_join(&scene.pool, &names, " ", SIZE_MAX);
}

const char *scene_groups(int cpu)
{
    const struct series_set *set = scene.collector->series;
    const char *wanted = pool_printf(&scene.pool, "/cpu%d/", cpu);
    text_list groups = {0};

    for (size_t i = 0; i < set->groups.count; i++)
        if (strstr(set->group_enabled.cells.at[i].instance->name, wanted))
            list_add(&scene.pool, &groups, set->groups.at[i].members);
    return text_join(&scene.pool, &groups, " | ", SIZE_MAX);
}

const char *scene_problems(void)
{
    struct problems problems = {.pool = &scene.pool};
    text_list lines = {0};

    collector_report(scene.collector, &problems);
    list_each (problem, &problems.list)
        list_add(&scene.pool, &lines,
                 pool_printf(&scene.pool, "%s %d:%s", severity_name(problem->severity),
                             problem->line, strchr(problem->text, ' ')));
    return text_join(&scene.pool, &lines, "\n", SIZE_MAX);
}
