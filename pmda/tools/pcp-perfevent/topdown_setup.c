/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_setup.h"

#include <ctype.h>
#include <err.h>
#include <math.h>
#include <sys/mman.h>

#include "common/clock.h"
#include "common/text.h"
#include "machine/cgroups.h"
#include "tools/pcp-perfevent/cpu_places.h"
#include "tools/pcp-perfevent/topdown_cgroup.h"

#define USUAL_LENGTH_NS (2 * SECOND)
/* The agent's default is for all day, and would shed a level's events on a busy machine. */
#define LEAST_MAX_OVERHEAD 0.05

char *config_in_memory(struct pool *pool, const char *text, int *fd)
{
    if ((*fd = memfd_create("drill.conf", MFD_CLOEXEC)) < 0 || dprintf(*fd, "%s", text) < 0)
        err(EXIT_FAILURE, "cannot make a config in memory");
    return pool_printf(pool, "/proc/self/fd/%d", *fd);
}

/* No name may become a config's syntax. What else the pattern matches is counted, and ignored. */
static const char *pattern_for(struct pool *pool, const char *name, bool is_path)
{
    char *pattern = pool_copy(pool, name);

    if (!*name)
        return "*";
    for (char *c = pattern; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr(is_path ? "_-./" : "_-.", *c))
            *c = '?';
    return pattern;
}

struct found_cgroups {
    struct pool *pool;
    text_list paths;
};

static void list_cgroup(void *state, const char *path, uint64_t id)
{
    struct found_cgroups *found = state;

    (void)id;
    list_add(found->pool, &found->paths, pool_copy(found->pool, path));
}

static const char *find_cgroup(struct pool *pool, const char *typed)
{
    struct cgroup_hierarchy hierarchy = {0};
    struct found_cgroups found = {.pool = pool};
    int fd;
    struct config *all =
        config_load(config_in_memory(pool, "[cgroups]\nmatch = /**\n", &fd), &(text_list){0});
    const char *path;

    close(fd);
    cgroups_walk(&hierarchy,
                 &(struct cgroups_walk){&all->cgroups, list_cgroup, .visit_state = &found});
    pool_free(&hierarchy.pool);
    config_free(all);
    if (!(path = cgroup_pick(pool, typed, &found.paths)))
        errx(EXIT_FAILURE, "there is no cgroup '%s'; give its path, as `top -w` shows it", typed);
    return path;
}

static const char *section_for_cgroup(struct drill_setup *setup, const struct topdown *topdown)
{
    struct pool *pool = &topdown->invocation->pool;

    setup->kind = TARGET_CGROUP;
    setup->path = find_cgroup(pool, topdown->cgroup);
    setup->subject.cgroup = text_sanitize(pool_copy(pool, setup->path));
    setup->subject.title = pool_printf(pool, "cgroup %s", setup->subject.cgroup);
    return pool_printf(pool, "%s[cgroups]\nmatch = %s\n",
                       topdown->config->cgroup_method == METHOD_EVENTS ? "cgroup_method = events\n"
                                                                       : "",
                       pattern_for(pool, setup->path, true));
}

static const char *section_for_process(struct pool *pool, struct drill_setup *setup, int pid)
{
    const char *status = sysfs_read(pool, "/proc/%d/status", pid) ?: "";
    const char *leader = text_after(strstr(status, "\nTgid:") ?: "", "\nTgid:");
    const char *command = sysfs_read(pool, "/proc/%d/comm", pid);

    if (!leader || !command)
        errx(EXIT_FAILURE, "there is no process %d", pid);
    if (strtol(leader, NULL, 10) != pid)
        errx(EXIT_FAILURE, "%d is a thread; give its process, %ld", pid, strtol(leader, NULL, 10));
    setup->kind = TARGET_PROCESS;
    setup->subject.pid = pid;
    setup->subject.title = text_sanitize(pool_printf(pool, "process %d %s", pid, command));
    /* Reading the name has dropped any blanks at its ends. */
    return pool_printf(pool, "[processes]\nmatch = *%s*\n", pattern_for(pool, command, false));
}

/* Without -C it keeps to the agent's CPUs, since the others may be isolated. NULL for all. */
static const char *cpus_of(const struct topdown *topdown)
{
    struct pool *pool = &topdown->invocation->pool;
    const char *typed = topdown->invocation->cpu;
    cpu_place_list places = cpu_places(pool, &topdown->here);
    struct idset cpus;

    if (!typed)
        return topdown->config->cpus.ranges.count ? idset_format(pool, &topdown->config->cpus)
                                                  : NULL;
    cpus = cpus_listed(pool, typed);
    if (!cpus.ranges.count)
        cpus = cpus_named(pool, &places, typed);
    if (!cpus.ranges.count)
        errx(EXIT_FAILURE, "%s", cpus_why_unnamed(pool, &places, typed));
    cpus_require(pool, &places, &cpus);
    return idset_format(pool, &cpus);
}

/* The settings that say what the events mean. `rotation` would outlast the run, and is left out. */
static const char *settings_of_agent(struct pool *pool, const struct config *config,
                                     const char *cpus)
{
    const char *text = pool_printf(pool, "[agent]\nmax_overhead = %g%%\n",
                                   100 * fmax(config->max_overhead, LEAST_MAX_OVERHEAD));

    if (config->tables)
        text = pool_printf(pool, "%stables = \"%s\"\n", text, config->tables);
    if (config->cpuid)
        text = pool_printf(pool, "%scpuid = \"%s\"\n", text, config->cpuid);
    if (config->guests == GUESTS_NO)
        text = pool_printf(pool, "%sguests = no\n", text);
    return cpus ? pool_printf(pool, "%scpus = %s\n", text, cpus) : text;
}

struct drill_setup drill_setup_make(struct topdown *topdown)
{
    struct invocation *invocation = topdown->invocation;
    struct pool *pool = &invocation->pool;
    struct drill_setup setup = {TARGET_SYSTEM, .subject.cpus = cpus_of(topdown),
                                .length_ns = (uint64_t)invocation->interval ?: USUAL_LENGTH_NS};
    const char *cpus = setup.subject.cpus, *section = "";

    if (topdown->cgroup)
        section = section_for_cgroup(&setup, topdown);
    if (topdown->pid)
        section = section_for_process(pool, &setup, topdown->pid);
    if (cpus && *section)
        setup.subject.title = pool_printf(pool, "%s, on CPUs %s", setup.subject.title, cpus);
    else if (cpus)
        setup.subject.title = pool_printf(pool, "CPUs %s", cpus);
    setup.settings =
        pool_printf(pool, "%s%s", settings_of_agent(pool, topdown->config, cpus), section);
    return setup;
}
