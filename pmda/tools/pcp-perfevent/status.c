/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `status` and `reload`: what the running agent is doing. */
#include <err.h>
#include <sys/param.h>

#include "metrics/builtin.h"
#include "tools/pcp-perfevent/client.h"

static const char *status(struct pool *pool, const char *leaf)
{
    return client_text(pool, pool_printf(pool, STATUS "%s", leaf)) ?: "?";
}

static void print_events(struct pool *pool)
{
    static const char *const names[] = {STATUS "event.name", STATUS "event.state",
                                        STATUS "event.reason"};
    const sample_list *columns = client_fetch(pool, names, COUNT_OF(names));
    size_t rows = MIN(columns[0].count, MIN(columns[1].count, columns[2].count));
    int width = 0;

    for (size_t i = 0; i < rows; i++)
        width = MAX(width, (int)strlen(columns[0].at[i].text));
    for (size_t i = 0; i < rows; i++)
        printf("%s%-*s  %s%s%s\n", i ? "" : "\n", width, columns[0].at[i].text,
               columns[1].at[i].text, *columns[2].at[i].text ? ": " : "", columns[2].at[i].text);
}

static void print_cgroups(struct pool *pool)
{
    const char *counted = status(pool, "cgroups.counted");
    const char *omitted = status(pool, "cgroups.omitted");
    const char *sections = client_text(pool, STATUS "cgroups.sections");

    /* The agent of an earlier release, on another host, has only those two numbers. */
    if (!sections && (strcmp(counted, "0") != 0 || strcmp(omitted, "0") != 0))
        printf("Cgroups:     %s counted, %s left out\n", counted, omitted);
    else if (sections && strcmp(sections, "0") != 0)
        printf("Cgroups:     %s counted, %s left out, %s finished; method %s, as %s\n", counted,
               omitted, status(pool, "cgroups.finished"), status(pool, "cgroups.method"),
               status(pool, "cgroups.reason"));
}

int command_status(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    int context = client_require_agent(invocation);
    const char *section = status(pool, "config.section");

    printf("Agent:       perfevent %s%s\n", client_text(pool, ROOT ".version") ?: "?",
           strcmp(status(pool, "paused"), "1") == 0 ? ", paused by perfalloc" : "");
    printf("Config:      %s%s\n", status(pool, "config.file"),
           *section ? pool_printf(pool, ", section [%s]", section) : "");
    printf("Counters:    %s active\n", client_text(pool, ROOT ".active") ?: "?");
    printf("Descriptors: %s open, %s needed, limit %s\n", status(pool, "descriptors.open"),
           status(pool, "descriptors.needed"), status(pool, "descriptors.limit"));
    print_cgroups(pool);
    print_events(pool);
    printf("\n%s errors, %s warnings\n", status(pool, "config.errors"),
           status(pool, "config.warnings"));
    client_print_problems(pool);
    pmDestroyContext(context);
    return EXIT_SUCCESS;
}

int command_reload(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    int context = client_require_agent(invocation), error;
    const char *name = RELOAD_METRIC;
    pmValueSet set = {
        .numval = 1, .valfmt = PM_VAL_INSITU, .vlist = {{.inst = PM_IN_NULL, .value.lval = 1}}};

    if ((error = pmLookupName(1, &name, &set.pmid)) >= 0)
        error = pmStore(&(pmResult){.numpmid = 1, .vset = {&set}});
    if (error == PM_ERR_PERMISSION)
        errx(EXIT_FAILURE, "only root may reload, and only on the agent's own machine");
    client_print_problems(pool);
    if (error < 0)
        errx(EXIT_FAILURE, "the reload failed (%s), and counting goes on as before",
             pmErrStr(error));
    printf("Reloaded %s: %s errors, %s warnings\n", status(pool, "config.file"),
           status(pool, "config.errors"), status(pool, "config.warnings"));
    pmDestroyContext(context);
    return EXIT_SUCCESS;
}
