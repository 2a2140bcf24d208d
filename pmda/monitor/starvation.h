/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A group that fits an empty PMU never runs while the NMI watchdog or a pinned user holds a counter
 * that it needs. This finds such groups, and gives the planner a counter limit for their CPU. Now
 * and then it opens a retry group, a copy of the starved one, to see whether there is room again.
 * Groups that were planned to run side by side, and run too seldom, are tested as one likewise.
 */
#pragma once

#include "monitor/monitor.h"

struct starvation {
    struct pool pool;
    LIST(struct counter_limit *) limits; /* in force or lifted */
    struct table limits_by_key;
    size_t in_force;
    uint64_t check_at; /* when waiting groups and test groups are to be read, or 0 */
    uint64_t retry_at; /* the earliest time for a retry group */
};

/* 0 if the PMU has no limit on this CPU. */
unsigned starvation_counter_limit(const struct starvation *starvation, const struct pmu *pmu,
                                  int cpu);
/* Acts on starved groups, and on a check that is due. Returns true if a limit changed. */
bool starvation_check(struct starvation *starvation, struct monitor *monitor,
                      const struct plan *plan);
/* Opens the retry groups that are due. Called after a fetch, so that an idle agent stays asleep. */
void starvation_retry(struct starvation *starvation, const struct monitor *monitor);
/* Lifts the limits on CPUs that the plan no longer uses, so that no retry group is opened there. */
void starvation_apply_plan(struct starvation *starvation, const struct plan *plan);
void starvation_close_retries(struct starvation *starvation);
void starvation_free(struct starvation *starvation);
