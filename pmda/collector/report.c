/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gathers the problems of every stage, and adds those that only show in the whole. */
#include "collector/private.h"

#include <stdlib.h>
#include <string.h>

#include "collector/cgroup_report.h"
#include "collector/cost.h"
#include "event/guests.h"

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
    mux_intervals_report(&collector->mux_intervals, config, problems);
    cgroups_report(collector, problems);
    cost_report(collector, problems);
    guests_report(collector->events, file, problems);
    list_each (series, &collector->series->outputs)
        serving |= !(*series)->refusal;
    if (!serving && !problems->count[SEVERITY_ERROR])
        problem_add(problems, SEVERITY_ERROR, file,
                    "the file names no event that counts on this machine; add some from "
                    "`pcp perfevent list`, such as context-switches under [dynamic]");
    list_sort(&problems->list, by_line);
}
