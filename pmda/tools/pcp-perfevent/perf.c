/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/perf.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/text.h"
#include "event/generic.h"

#define LEADER "only_a_leader"

struct generic_search {
    struct pool *pool;
    const struct encoding *wanted;
    const char *name;
};

static void try_generic(void *state, const char *name, uint32_t type, const char *description)
{
    struct generic_search *search = state;
    struct encoding encoding;

    (void)description;
    if (type == search->wanted->type && generic_find(search->pool, name, &encoding) &&
        encoding.config[0] == (uint32_t)search->wanted->config[0])
        search->name = name;
}

static const char *spell_evsel(struct pool *pool, const struct evsel *evsel, bool hybrid)
{
    const struct encoding *encoding = &evsel->encoding;
    struct generic_search search = {pool, encoding, NULL};
    unsigned flags = encoding->flags;
    const char *letters = "";

    if (flags & (EXCLUDE_USER | EXCLUDE_KERNEL | EXCLUDE_HV))
        letters = pool_printf(pool, "%s%s%s", flags & EXCLUDE_USER ? "" : "u",
                              flags & EXCLUDE_KERNEL ? "" : "k", flags & EXCLUDE_HV ? "" : "h");
    if (pmu_has(evsel->pmu, PMU_CORE))
        letters = pool_printf(pool, "%s%s%s", letters, flags & EXCLUDE_GUEST ? "" : "G",
                              flags & EXCLUDE_HOST ? "" : "H");
    generic_each(pool, try_generic, &search);
    if (search.name && hybrid)
        return pool_printf(pool, "%s/%s/%s", evsel->pmu->name, search.name, letters);
    if (search.name)
        return pool_printf(pool, "%s%s%s", search.name, *letters ? ":" : "", letters);
    return pool_printf(
        pool, "%s/config=0x%" PRIx64 ",config1=0x%" PRIx64 ",config2=0x%" PRIx64 "/%s",
        evsel->pmu->name, encoding->config[0], encoding->config[1], encoding->config[2], letters);
}

/* perf would apply an alias's scale and round the result, and is stricter about spelling. */
static bool takes_config_spelling(const struct event *event)
{
    const struct evsel *first = event->evsels.at;

    if (!event->perf_name || first->encoding.filter ||
        (text_after(event->perf_name, CORE_PMU_NAME "/") &&
         strcmp(first->pmu->name, CORE_PMU_NAME) != 0))
        return false;
    for (size_t i = 0; i < event->evsels.count; i++)
        if (first[i].counter_class == COUNTER_PSEUDO)
            return false;
    /* The installed perf may have older tables, or none for this CPU. */
    return !first->alias ||
           (!first->alias->from_table && strstr(event->perf_name, first->alias->name) &&
            first->alias->scale == 0);
}

const char *perf_spelling(struct pool *pool, const struct event *event)
{
    text_list spellings = {0};

    if (takes_config_spelling(event))
        return event->perf_name;
    list_each (evsel, &event->evsels) {
        const char *spelling = spell_evsel(pool, evsel, event->evsels.count > 1);

        if (evsel->counter_class == COUNTER_PSEUDO)
            spelling = pool_printf(pool, "{%s/slots,name=" LEADER "%s,%s}", evsel->pmu->name,
                                   strrchr(spelling, '/'), spelling);
        list_add(pool, &spellings, spelling);
    }
    return text_join(pool, &spellings, ",", SIZE_MAX);
}

void perf_start(struct perf *perf, struct pool *pool, const char *events, const char *filter,
                const char *cpus)
{
    enum {
        CONTROL,
        ACKNOWLEDGEMENT,
        OUTPUT,
        PIPES
    };
    posix_spawn_file_actions_t actions;
    int pipes[PIPES][2], theirs[PIPES];

    posix_spawn_file_actions_init(&actions);
    for (int i = 0; i < PIPES; i++) {
        if (pipe2(pipes[i], O_CLOEXEC) < 0)
            err(EXIT_FAILURE, "cannot make a pipe");
        theirs[i] = pipes[i][i != CONTROL];
        posix_spawn_file_actions_adddup2(&actions, theirs[i],
                                         i == OUTPUT ? STDERR_FILENO : theirs[i]);
    }
    const char *command[] = {
        "env",
        "LC_ALL=C",
        "perf",
        "stat",
        "-x\t",
        "-D",
        "-1",
        "-C",
        cpus,
        "-e",
        events,
        "--control",
        pool_printf(pool, "fd:%d,%d", theirs[CONTROL], theirs[ACKNOWLEDGEMENT]),
        filter ? "--filter" : NULL,
        filter,
        NULL};

    if ((errno = posix_spawnp(&perf->pid, command[0], &actions, NULL, (char **)command, environ)))
        err(EXIT_FAILURE, "cannot run perf");
    posix_spawn_file_actions_destroy(&actions);
    for (int i = 0; i < PIPES; i++)
        close(theirs[i]);
    perf->control = pipes[CONTROL][1];
    perf->acknowledgement = pipes[ACKNOWLEDGEMENT][0];
    perf->output = memory_checked(fdopen(pipes[OUTPUT][0], "r"));
}

bool perf_tell(struct perf *perf, const char *command)
{
    char answer[16];

    return dprintf(perf->control, "%s\n", command) > 0 &&
           read(perf->acknowledgement, answer, sizeof(answer)) > 0;
}

bool perf_finish(struct perf *perf, double *count, bool *multiplexed)
{
    enum {
        COUNT,
        UNIT,
        EVENT,
        RUNNING,
        PERCENT,
        FIELDS
    };
    enum {
        EXIT_NOT_FOUND = 127
    };
    bool counted = false;
    char line[1024];
    int status;

    kill(perf->pid, SIGINT);
    *count = 0;
    while (fgets(line, sizeof(line), perf->output)) {
        char *fields[FIELDS], *rest = line;
        double value, percent;

        for (int i = 0; i < FIELDS; i++)
            fields[i] = strsep(&rest, "\t\n");
        if (!fields[PERCENT] || !text_to_real(fields[COUNT], &value) ||
            !text_to_real(fields[PERCENT], &percent))
            continue;
        if (strstr(fields[EVENT], LEADER))
            continue;
        *count += strcmp(fields[UNIT], "msec") == 0 ? value * 1e6 : value;
        *multiplexed |= percent < 100;
        counted = true;
    }
    fclose(perf->output);
    close(perf->control);
    close(perf->acknowledgement);
    if (waitpid(perf->pid, &status, 0) > 0 && WIFEXITED(status) &&
        WEXITSTATUS(status) == EXIT_NOT_FOUND)
        errx(EXIT_FAILURE, "cannot run perf; install it");
    return counted;
}
