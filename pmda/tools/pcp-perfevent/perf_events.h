/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `perf stat -e`: how it is given an event, and what it counts. */
#pragma once

#include "event/event.h"
#include "tools/pcp-perfevent/perf.h"

/* How perf is given an event: in the config's own words wherever those are perf's. */
const char *perf_spelling(struct pool *pool, const struct event *event);
/* The modifiers that make any perf count the guests, the host or both, as this does. */
const char *perf_guest_letters(const struct encoding *encoding);
/* The filter may be NULL. */
void perf_events_start(struct perf *perf, struct pool *pool, const char *events, const char *filter,
                       const char *cpus);
/* False if perf did not count. */
bool perf_events_finish(struct perf *perf, struct pool *pool, double *count, bool *multiplexed);
