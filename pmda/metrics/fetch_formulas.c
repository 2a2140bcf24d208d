/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of a fetch that is about formulas, each over the client's own interval. */
#include "metrics/agent.h"

#include <math.h>

#include "common/clock.h"
#include "metrics/fetch_rows.h"
#include "metrics/value_set.h"

/* A longer wait between two fetches ends a scrape. It is as long as pmcd waits for an agent. */
#define SCRAPE_GAP_NS (5 * SECOND)

static bool is_requested(const struct catalog *catalog, const struct metric *metric)
{
    size_t index = (size_t)(metric - catalog->metrics.at);

    return catalog->requested[index / 64] >> index % 64 & 1;
}

/* What is said about a value must be about the value that comes with it. */
static const struct metric *owner_of(const struct catalog *catalog, const struct metric *metric)
{
    return is_requested(catalog, metric->formula) ? metric->formula : metric;
}

/* NULL if the client has not fetched it, or a reload has since given it other events. */
static const struct snapshot *own_start(const struct agent *agent, const struct metric *metric)
{
    const struct metric *owner = owner_of(agent->catalog, metric);
    const struct snapshot *own = baselines_find(&agent->client->baselines, owner->desc.pmid);

    if (own && !interval_was_broken(agent->collector, own) &&
        !interval_can_start_at(own, owner->series))
        return NULL;
    return own;
}

static const struct snapshot *start_of(const struct agent *agent, const struct metric *metric,
                                       const struct snapshot *end)
{
    const struct series *series = owner_of(agent->catalog, metric)->series;
    const struct snapshot *own = own_start(agent, metric);
    const struct snapshot *of_scrape = agent->client->baselines.scrape.from;

    /* A client that fetches twice within one hold has had no interval. */
    if (own)
        return own == end ? NULL : own;
    if (of_scrape && !interval_can_start_at(of_scrape, series))
        return interval_window_start(agent->collector, end, series);
    return of_scrape;
}

void agent_want_formulas(struct agent *agent, const uint32_t *indices, size_t count)
{
    struct baselines *baselines = &agent->client->baselines;
    const struct snapshot *end = baselines->scrape.to;
    bool continues_scrape = end && clock_now() < baselines->scrape.fetched_at + SCRAPE_GAP_NS;
    bool lacks_baseline = false;

    for (size_t i = 0; i < count; i++) {
        const struct metric *metric = &agent->catalog->metrics.at[indices[i]];
        bool has_baseline = own_start(agent, metric) != NULL;

        lacks_baseline |= !has_baseline;
        if (continues_scrape && (has_baseline || !interval_can_start_at(end, metric->series)))
            continues_scrape = false;
    }
    baselines->scrape.begins = lacks_baseline && !continues_scrape;
    if (continues_scrape)
        return;
    baselines_set_scrape(baselines, agent->collector, NULL, NULL);
    if (agent->uses_hold)
        return;
    if (lacks_baseline)
        interval_want_all(agent->collector);
    for (size_t i = 0; i < count && !lacks_baseline; i++)
        interval_want(agent->collector, agent->catalog->metrics.at[indices[i]].series);
}

static void fill(struct agent *agent, const struct metric *metric, const struct snapshot *end)
{
    const struct metric_values *values =
        &agent->catalog->values[metric - agent->catalog->metrics.at];
    struct selection selection = agent->profile.sent
                                     ? profile_selection(&agent->profile, metric->indom)
                                     : (struct selection){.all = true};
    struct snapshot_pair interval = {start_of(agent, metric, end), end};
    pmValue *first = value_set_values(values->set), *next = first;
    double seconds = interval_seconds(interval, metric->series);
    const double *numbers = &seconds;

    /* A threshold has counters of its own, which the value's last fetch may not have read. */
    if (interval.from && !interval_can_start_at(interval.from, metric->series))
        interval.from = NULL;
    if (metric->kind != VALUE_INTERVAL)
        numbers = interval_evaluate(agent->collector, metric->series, interval,
                                    metric->kind == VALUE_LEAST_DUTY_CYCLE ? RESULT_DUTY_CYCLE
                                                                           : RESULT_VALUE);
    if (values->has_rows) {
        agent_fill_rows(agent, metric, selection, numbers);
        return;
    }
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
        baselines_set_scrape(baselines, agent->collector, NULL, NULL);
        agent->baselines_refused++;
        return;
    }
    for (size_t i = 0; i < count; i++)
        baselines_set(baselines, agent->collector, metrics[indices[i]].desc.pmid, end);
}

void agent_fill_formulas(struct agent *agent, const uint32_t *indices, size_t count)
{
    struct baselines *baselines = &agent->client->baselines;
    struct snapshot *end = baselines->scrape.to ?: agent->uses_hold ? agent->hold.snapshot : NULL;

    if (end)
        snapshot_hold(end);
    else
        end = interval_end(agent->collector);
    if (baselines->scrape.begins)
        baselines_set_scrape(baselines, agent->collector,
                             interval_window_start(agent->collector, end, NULL), end);
    baselines->scrape.fetched_at = clock_now();
    for (size_t i = 0; i < count; i++)
        fill(agent, &agent->catalog->metrics.at[indices[i]], end);
    keep_baselines(agent, indices, count, end);
    snapshot_release(agent->collector, end);
}
