/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `topdown`: checks the options, has the trees read or counted, and prints them. */
#include <err.h>
#include <limits.h>

#include "metrics/paths.h"
#include "tools/pcp-perfevent/local_run.h"
#include "tools/pcp-perfevent/topdown_drill.h"
#include "tools/pcp-perfevent/topdown_served.h"

static void check_options(const struct invocation *invocation)
{
    const pmOptions *options = invocation->pcp;

    if (invocation->cgroup && invocation->pid)
        errx(EXIT_USAGE, "--cgroup and --pid name two things to look at; give one of them");
    if (invocation->cpu && (invocation->cgroup || invocation->pid) && !invocation->drill)
        errx(EXIT_USAGE, "the agent does not split a cgroup or process by CPU; leave out -C, or "
                         "add --drill");
    if (invocation->drill && !source_is_local(invocation))
        errx(EXIT_USAGE, "--drill counts on this machine; leave out -a and -h");
    if (invocation->drill &&
        (options->start_optarg || options->finish_optarg || invocation->samples))
        errx(EXIT_USAGE, "--drill counts now, and once; leave out -S, -T and -s, and give the "
                         "time for each level with -t");
}

int command_topdown(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    struct topdown topdown = {invocation,
                              invocation->level ? option_count("-l", invocation->level) : INT_MAX,
                              option_cgroup(invocation),
                              .pid = invocation->pid ? option_count("--pid", invocation->pid) : 0};
    struct problems ignored = {.pool = pool};
    struct config *config = NULL;
    int status;

    check_options(invocation);
    machine_init(&topdown.here);
    if (source_is_local(invocation)) {
        text_list bundles = paths_of_bundles(pool);

        topdown.config = config = config_load(local_run_usual_config(invocation), &bundles);
        event_tables_begin(&topdown.here, config->tables, config->cpuid);
    }
    status = invocation->drill ? topdown_drill(&topdown) : topdown_read_served(&topdown);
    if (config)
        event_tables_end(&topdown.here, &ignored);
    config_free(config);
    machine_free(&topdown.here);
    return status;
}
