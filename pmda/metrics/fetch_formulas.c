/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of a fetch that is about formulas, each over the client's own interval. */
#include "metrics/agent.h"

#include <math.h>

#include "metrics/value_set.h"

static bool is_requested(const struct catalog *catalog, const struct metric *metric)
{
    size_t index = (size_t)(metric - catalog->metrics.at);

    return catalog->requested[index / 64] >> index % 64 & 1;
}

/* What is said about a value must be about the value that comes with it. */
static const struct snapshot *start_of(struct agent *agent, const struct metric *metric)
{
    const struct metric *owner =
        is_requested(agent->catalog, metric->formula) ? metric->formula : metric;
    const struct snapshot *own = baselines_find(&agent->client->baselines, owner->desc.pmid);

    if (own &&
        (interval_was_broken(agent->collector, own) || interval_can_start_at(own, owner->series)))
        return own;
    return interval_shared_start(agent->collector, owner->series);
}

static void fill(struct agent *agent, const struct metric *metric, const struct snapshot *end)
{
    const struct metric_values *values =
        &agent->catalog->values[metric - agent->catalog->metrics.at];
    struct selection selection = agent->profile.sent
                                     ? profile_selection(&agent->profile, metric->indom)
                                     : (struct selection){.all = true};
    struct snapshot_pair interval = {start_of(agent, metric), end};
    pmValue *first = value_set_values(values->set), *next = first;
    double seconds = interval_seconds(interval);
    const double *numbers = &seconds;

    /* A threshold has counters of its own, which the value's last fetch may not have read. */
    if (interval.from && !interval_can_start_at(interval.from, metric->series))
        interval.from = NULL;
    if (metric->kind != VALUE_INTERVAL)
        numbers = interval_evaluate(agent->collector, metric->series, interval,
                                    metric->kind == VALUE_LEAST_DUTY_CYCLE ? RESULT_DUTY_CYCLE
                                                                           : RESULT_VALUE);
    for (size_t i = 0; i < values->count; i++) {
        int instance = values->instance_ids[i];

        if (isnan(numbers[i]) || !selection_has(selection, instance))
            continue;
        if (metric->kind == VALUE_THRESHOLD)
            *next++ = (pmValue){instance, {.lval = numbers[i] != 0}};
        else
            value_put_number(next++, instance, &numbers[i]);
    }
    values->set->numval = (int)(next - first);
    values->set->valfmt =
        next > first && metric->kind != VALUE_THRESHOLD ? PM_VAL_DPTR : PM_VAL_INSITU;
}

/* The old baselines go first, so that a client always has room for what it had before. */
static void keep_baselines(struct agent *agent, const uint32_t *indices, size_t count,
                           struct snapshot *end)
{
    const struct metric *metrics = agent->catalog->metrics.at;
    struct baselines *baselines = &agent->client->baselines;

    for (size_t i = 0; i < count; i++)
        baselines_set(baselines, agent->collector, metrics[indices[i]].desc.pmid, NULL);
    if (snapshots_are_full(agent->collector)) {
        agent->baselines_refused++;
        return;
    }
    for (size_t i = 0; i < count; i++)
        baselines_set(baselines, agent->collector, metrics[indices[i]].desc.pmid, end);
}

void agent_fill_formulas(struct agent *agent, const uint32_t *indices, size_t count)
{
    struct snapshot *end = interval_end(agent->collector);

    for (size_t i = 0; i < count; i++)
        fill(agent, &agent->catalog->metrics.at[indices[i]], end);
    keep_baselines(agent, indices, count, end);
    snapshot_release(agent->collector, end);
}
