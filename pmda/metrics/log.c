/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Logs each problem when it first appears, at a limited rate in case one keeps coming and going. */
#include "metrics/agent.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"

#define REFILL_NS (60 * SECOND)

enum {
    BUDGET = PROBLEMS_MAX + 200
};

bool log_allows(struct log_budget *budget)
{
    uint64_t now = clock_now();
    uint64_t earned = budget->refilled_at ? (now - budget->refilled_at) / REFILL_NS : BUDGET;

    if (earned) {
        budget->lines_left = (unsigned)MIN(budget->lines_left + earned, BUDGET);
        budget->refilled_at = now;
    }
    if (!budget->lines_left)
        return false;
    budget->lines_left--;
    if (!budget->lines_left && !earned)
        pmNotifyErr(LOG_WARNING, "too many messages, so only one a minute follows; " ROOT
                                 ".status has them all");
    return true;
}

static void log_machine(const struct collector *collector)
{
    const struct event_set *events = collector_events(collector);
    const struct machine *machine = collector_machine(collector);
    struct pool scratch = {0};
    text_list names = {0};

    list_each (pmu, &machine->pmus)
        if ((*pmu)->present && pmu_box(*pmu) <= 0)
            list_add(&scratch, &names, (*pmu)->name);
    pmNotifyErr(LOG_INFO, "perfevent %s on %s, CPUs %.200s; kernel PMUs: %s", PERFEVENT_VERSION,
                machine->topology.model, idset_format(&scratch, &machine->topology.online),
                text_sanitize(text_join(&scratch, &names, ", ", 40)));
    if (events->libpfm_pmus)
        pmNotifyErr(LOG_INFO, "libpfm PMUs: %s; static section: [%s]", events->libpfm_pmus,
                    text_sanitize(pool_printf(&scratch, "%.200s",
                                              events->section ? events->section->header : "")));
    pool_free(&scratch);
}

static void log_summary(const struct agent *agent)
{
    const struct collector_status status = collector_status(agent->collector);
    const struct problems *problems = &agent->catalog->problems;
    struct pool scratch = {0};
    size_t served = 0;

    list_each (series, &collector_series(agent->collector)->outputs)
        if (!(*series)->refusal && !output_is_formula((*series)->output))
            served++;
    pmNotifyErr(LOG_INFO, "%s %s: %s in %s, %s, %s%s", status.reloads ? "reloaded" : "loaded",
                status.config_path, text_count(&scratch, served, "event"),
                text_count(&scratch, status.groups_planned, "group"),
                text_count(&scratch, status.descriptors_planned, "descriptor"),
                problem_totals(&scratch, problems->count[SEVERITY_ERROR],
                               problems->count[SEVERITY_WARNING]),
                problems_unlisted(problems) ? ", not all of them listed" : "");
    pool_free(&scratch);
}

void agent_log(struct agent *agent, const struct catalog *old)
{
    const struct collector_status status = collector_status(agent->collector);
    bool reloaded = agent->log.reloads != status.reloads;

    agent->log.reloads = status.reloads;
    if (!old)
        log_machine(agent->collector);
    list_each (problem, &agent->catalog->problems.list) {
        static const int priorities[SEVERITIES] = {LOG_INFO, LOG_WARNING, LOG_ERR};

        if ((!old || !table_get_text(&old->problems.seen, problem->text)) &&
            log_allows(&agent->log.problems))
            pmNotifyErr(priorities[problem->severity], "%s", problem->text);
    }
    if ((!old || reloaded) && !status.reload_failed && log_allows(&agent->log.problems))
        log_summary(agent);
}
