/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `compare`: counts what a config names together with perf, and sees that the two agree. */
#include <err.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "tools/pcp-perfevent/compare_events.h"
#include "tools/pcp-perfevent/compare_metrics.h"
#include "tools/pcp-perfevent/local_run.h"

static void skip_errors(struct comparison *comparison)
{
    struct problems problems = {.pool = comparison->pool};

    collector_report(comparison->collector, &problems);
    list_each (problem, &problems.list)
        if (problem->severity == SEVERITY_ERROR)
            printf("not compared: %s\n", problem->text);
    comparison->outcomes[UNCOMPARED] += problems.count[SEVERITY_ERROR];
}

int command_compare(struct invocation *invocation)
{
    struct collector *collector = local_run_start(invocation);
    const struct collector_status status = collector_status(collector);
    struct comparison comparison = {.pool = &invocation->pool, .collector = collector};
    const unsigned *outcomes = comparison.outcomes;
    const char *cpuid = collector_machine(collector)->tables.chosen_cpuid;

    if (status.mode == COLLECTOR_DRY_RUN)
        errx(EXIT_FAILURE, "counting needs privilege; run this as root");
    if (status.mode == COLLECTOR_PAUSED)
        errx(EXIT_FAILURE, "perfalloc holds the counters; try again when it has ended");
    signal(SIGPIPE, SIG_IGN);
    /* perf must choose the same tables. */
    if (cpuid)
        setenv("PERF_CPUID", cpuid, 1);
    printf("Config: %s, on %s\n%-40s %16s %16s\n", status.config_path,
           collector_machine(collector)->topology.model, "event or metric", "ours", "perf");
    compare_events(&comparison);
    compare_metrics(&comparison);
    skip_errors(&comparison);
    printf("%u agree, %u differ, %u not compared\n", outcomes[AGREE], outcomes[DIFFER],
           outcomes[UNCOMPARED]);
    if (!outcomes[AGREE] && !outcomes[DIFFER])
        warnx("nothing was compared; see `pcp perfevent check`");
    collector_free(collector);
    return outcomes[AGREE] && !outcomes[DIFFER] && !outcomes[UNCOMPARED] ? EXIT_SUCCESS
                                                                         : EXIT_FAILURE;
}
