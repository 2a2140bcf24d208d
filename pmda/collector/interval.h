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

/* Whether the baseline has the formula's counters, which a reload may have changed. */
bool interval_can_start_at(const struct snapshot *baseline, const struct series *series);
/* Whether a pause or hotplug has come since. */
bool interval_was_broken(const struct collector *collector, const struct snapshot *baseline);
/*
 * Where the last [agent] window before `end` begins, or NULL if a pause or hotplug lies in it. With
 * a series, it is a baseline that has its counters. It lasts until collector_fetched().
 */
struct snapshot *interval_window_start(const struct collector *collector,
                                       const struct snapshot *end, const struct series *series);
void interval_want(struct collector *collector, const struct series *series);
void interval_want_all(struct collector *collector);
/* A snapshot of the counters of the formulas that were wanted. The caller holds it. */
struct snapshot *interval_end(struct collector *collector);

double interval_length(struct snapshot_pair interval);
/* The same, or NAN if it spans something that stopped the formula's counters, such as a pause. */
double interval_seconds(struct snapshot_pair interval, const struct series *series);
/* Gives a number for each of the series' values or its rows' slots, or NAN. They last until the
 * next call. */
const double *interval_evaluate(struct collector *collector, const struct series *series,
                                struct snapshot_pair interval, enum formula_result result);

/* The snapshot may be NULL. */
void snapshot_hold(struct snapshot *snapshot);
void snapshot_release(struct collector *collector, struct snapshot *snapshot);
/* Whether the snapshots take so much memory that no more should be held. */
bool snapshots_are_full(const struct collector *collector);
