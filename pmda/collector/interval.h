/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Takes the values of formulas over an interval, from a baseline to a fetch. Both ends are
 * snapshots of the counters. In a fetch: find a baseline for each formula and want it, call
 * collector_read(), take the end, evaluate, and keep the end as the next baseline.
 */
#pragma once

#include "collector/collector.h"

struct snapshot;

struct snapshot_pair {
    const struct snapshot *from, *to; /* `from` may be NULL, and there are then no values */
};

enum formula_result {
    RESULT_VALUE,
    RESULT_DUTY_CYCLE /* the least of any counter behind the value */
};

/* Whether it has the formula's counters, which a reload may have changed. */
bool interval_can_start_at(const struct snapshot *baseline, const struct series *series);
/* Whether a pause or hotplug has come since. */
bool interval_was_broken(const struct collector *collector, const struct snapshot *baseline);
/* A recent baseline for a client that has none, or NULL. It lasts until collector_fetched(). */
const struct snapshot *interval_shared_start(struct collector *collector,
                                             const struct series *series);
void interval_want(struct collector *collector, const struct series *series);
/* Has the counters of the formulas that were wanted. The caller holds it. */
struct snapshot *interval_end(struct collector *collector);

/* NAN if it spans a pause or hotplug. */
double interval_seconds(struct snapshot_pair interval);
/* Gives a number for each of the series' values, or NAN. They last until the next call. */
const double *interval_evaluate(struct collector *collector, const struct series *series,
                                struct snapshot_pair interval, enum formula_result result);

void snapshot_hold(struct snapshot *snapshot);
/* It may be NULL. */
void snapshot_release(struct collector *collector, struct snapshot *snapshot);
/* Whether those that are held take so much memory that no more should be. */
bool snapshots_are_full(const struct collector *collector);

/* For this stage's own files. */
/* For a read that takes no snapshot. */
void interval_want_groups(struct collector *collector, const struct series *series);
bool interval_shared_are_due(const struct collector *collector);
void interval_renew_shared(struct collector *collector);
/* Ends every interval that has begun. */
void interval_break(struct collector *collector);
/* Renews the shared baselines after a fetch, if they were used or have grown old. */
void interval_fetched(struct collector *collector);
