/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/hold.h"

#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"
#include "metrics/builtin.h"

/* pmcd serves nobody during a wait, so waits get one part in this many, in bursts of a second. */
#define WAIT_SHARE 4
#define WAIT_BURST_NS (WAIT_SHARE * SECOND)
/* Values that are older than one part in this many of a client's interval would bend its rates. */
#define AGE_SHARE 200

/* The PMUs are power, and on AMD also power_core. */
static bool has_energy(const struct output *output)
{
    list_each (operand, &output->operands)
        if (operand->evsel && text_after(operand->evsel->pmu->name, RAPL_PMU_NAME))
            return true;
    list_each (sum, &output->sums)
        list_each (term, &sum->terms)
            if (term->output && has_energy(term->output))
                return true;
    return false;
}

bool metric_is_private(const struct metric *metric)
{
    const struct output *output = metric->series ? metric->series->output : NULL;

    return output && (output->target != TARGET_SYSTEM || has_energy(output->source ?: output));
}

bool metric_is_guarded(const struct metric *metric)
{
    if (metric->indom && metric->indom->rows)
        return true;
    if (metric->builtin)
        return metric->builtin->needs_read || metric->builtin->needs_rows;
    return value_kind_has_interval(metric->kind) || !metric->series->output ||
           metric_is_private(metric);
}

bool hold_is_on(const struct hold *hold)
{
    return hold->ends_at && clock_now() < hold->ends_at;
}

/* A hold ends HOLD_NS after its last counter was read, so that none is read twice within that. */
static enum hold_outcome renew(struct hold *hold, struct collector *collector)
{
    bool has_formulas = collector_series(collector)->has_formulas;

    hold_free(hold, collector);
    collector_want_all(collector);
    if (has_formulas)
        interval_want_all(collector);
    collector_read(collector);
    hold->snapshot = has_formulas ? interval_end(collector) : NULL;
    hold->ends_at = clock_now() + HOLD_NS;
    hold->updates = collector_updates(collector);
    return HOLD_RENEWED;
}

/* False if the wait would exceed the share of the time that waits may take. */
static bool take_time_to_wait(struct hold *hold, uint64_t now, uint64_t wait_ns, bool is_slow)
{
    uint64_t paid_at = MAX(hold->waits_paid_at, now) + WAIT_SHARE * wait_ns;

    /* Clients that fetch often must leave some for a logger. */
    if (paid_at > now + (is_slow ? WAIT_BURST_NS : WAIT_BURST_NS / 2))
        return false;
    hold->waits_paid_at = paid_at;
    return true;
}

enum hold_outcome hold_use(struct hold *hold, struct collector *collector, uint64_t interval_ns)
{
    uint64_t now = clock_now(), wait_ns = hold->ends_at - MIN(now, hold->ends_at);
    /* A logger or a dashboard can wait, and a client that fetches as fast as it can will not. */
    bool is_patient = 2 * wait_ns <= interval_ns;
    bool is_too_old = HOLD_NS - wait_ns > interval_ns / AGE_SHARE;
    bool is_slow = interval_ns >= 2 * HOLD_NS;

    if (!wait_ns)
        return renew(hold, collector);
    /* Root or a timer has read the counters since the hold began, so the held values are gone. */
    if (hold->updates != collector_updates(collector)) {
        if (!take_time_to_wait(hold, now, wait_ns, is_slow) && !is_slow)
            return HOLD_REFUSED;
    } else if (!is_patient || !is_too_old || !take_time_to_wait(hold, now, wait_ns, is_slow)) {
        return HOLD_KEPT;
    }
    while (hold_is_on(hold))
        clock_sleep_until(hold->ends_at);
    return renew(hold, collector);
}

uint64_t hold_time(struct hold *hold, struct collector *collector)
{
    if (!hold_is_on(hold))
        renew(hold, collector);
    return hold->ends_at - HOLD_NS;
}

void hold_read_others(struct hold *hold, struct collector *collector)
{
    bool is_intact = hold->updates == collector_updates(collector);

    collector_read(collector);
    if (is_intact)
        hold->updates = collector_updates(collector);
}

void hold_free(struct hold *hold, struct collector *collector)
{
    snapshot_release(collector, hold->snapshot);
    hold->snapshot = NULL;
}
