/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gathers the problems of every stage, and adds those that only show in the whole. */
#include "collector/private.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "collector/cost.h"

static void report_omitted_cgroups(const struct collector *collector, struct problems *problems)
{
    const struct cgroup_section *section = &collector->config->cgroups;
    const struct plan *plan = collector->plan;
    size_t counted = plan->targets[TARGET_CGROUP].count;
    size_t each = plan->descriptors_per_target[TARGET_CGROUP];
    const char *limit;

    if (counted == section->max_cgroups)
        limit = pool_printf(problems->pool, "max_cgroups is %" PRIu64, section->max_cgroups);
    else if ((counted + 1) * each > section->max_descriptors)
        limit = pool_printf(problems->pool,
                            "each takes %zu file descriptors and max_descriptors is %" PRIu64, each,
                            section->max_descriptors);
    else
        limit = pool_printf(problems->pool,
                            "each takes %zu file descriptors and the limit on open files is %zu",
                            each, collector->descriptor_limit);
    problem_add(
        problems, SEVERITY_WARNING, section->origin,
        "%zu matching cgroups are left out, from %.200s on, as %s; raise the limit, or match fewer",
        collector->cgroups.list.count - counted, collector->cgroups.list.at[counted].name, limit);
}

static void report_cgroups(const struct collector *collector, struct problems *problems)
{
    const struct cgroup_section *section = &collector->config->cgroups;
    const struct cgroups *cgroups = &collector->cgroups;

    if (!section->patterns.count)
        return;
    if (!cgroups->mount_point)
        problem_add(problems, SEVERITY_ERROR, section->origin,
                    "cgroup v2 is not mounted; mount it, and reload");
    else if (!cgroups->list.count)
        problem_add(problems, SEVERITY_NOTE, section->origin,
                    "no cgroup matches yet; patterns are paths below %.200s, without that part",
                    cgroups->mount_point);
    if (cgroups->error)
        problem_add(problems, SEVERITY_WARNING, section->origin,
                    "cannot search %.200s (%s); make it readable by the agent's user",
                    cgroups->unlisted, strerror(cgroups->error));
    if (collector->plan->targets[TARGET_CGROUP].count < cgroups->list.count)
        report_omitted_cgroups(collector, problems);
}

static int by_line(const void *a, const void *b)
{
    const struct problem *left = a, *right = b;

    return THREE_WAY(left->line, right->line) ?: strcmp(left->text, right->text);
}

void collector_report(const struct collector *collector, struct problems *problems)
{
    const struct config *config = collector->config;
    struct origin file = {config->path, 0};
    bool serving = false;

    if (collector->unreadable) {
        problems_merge(problems, &collector->unreadable->problems);
        problem_add(problems, SEVERITY_WARNING, file,
                    "the reload failed, so counting goes on as before; mend the file, and reload");
    }
    machine_report(&collector->machine, problems);
    problems_merge(problems, &config->problems);
    problems_merge(problems, &collector->events->problems);
    problems_merge(problems, &collector->series->problems);
    report_cgroups(collector, problems);
    cost_report(collector, problems);
    list_each (series, &collector->series->outputs)
        serving |= !(*series)->refusal;
    if (!serving && !problems->count[SEVERITY_ERROR])
        problem_add(problems, SEVERITY_ERROR, file,
                    "the file names no event that counts on this machine; add some from "
                    "`pcp perfevent list`, such as context-switches under [dynamic]");
    list_sort(&problems->list, by_line);
}
