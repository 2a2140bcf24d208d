/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A group that fits an empty PMU never runs while the NMI watchdog or a pinned user holds a counter
 * that it needs. This finds such groups, lowers the planner's limit for their CPU, and now and then
 * sends out a copy of the starved group as a scout, to see whether there is room again.
 */
#pragma once

#include "monitor/monitor.h"

struct starvation {
    struct pool pool;
    LIST(struct shortage *) shortages; /* past and present */
    struct table by_site;
    size_t limited;    /* how many of them are present */
    uint64_t look_at;  /* when watched groups and scouts are due a look, or 0 */
    uint64_t scout_at; /* the earliest time for a scout */
};

/* 0 if the PMU has no limit on this CPU. */
unsigned starvation_counter_limit(const struct starvation *starvation, const struct pmu *pmu,
                                  int cpu);
/* Acts on what reads have noticed, and on a look that is due. Returns true if a limit changed. */
bool starvation_check(struct starvation *starvation, struct monitor *monitor);
/* Called after a fetch, so that an agent that nobody asks stays asleep. */
void starvation_retry(struct starvation *starvation, const struct monitor *monitor);
/* Forgets the shortages of places that the plan has left, so that no scout goes there. */
void starvation_apply_plan(struct starvation *starvation, const struct plan *plan);
void starvation_close_retries(struct starvation *starvation);
void starvation_free(struct starvation *starvation);
