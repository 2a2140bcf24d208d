/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One run of `perf stat`, which counts only while it is told to. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "event/event.h"

struct perf {
    pid_t pid;
    int control, acknowledgement;
    FILE *output;
};

/* How perf is given an event: in the config's own words wherever those are perf's. */
const char *perf_spelling(struct pool *pool, const struct event *event);
/* The filter may be NULL. Exits if perf cannot be run at all. */
void perf_start(struct perf *perf, struct pool *pool, const char *events, const char *filter,
                const char *cpus);
/* Sends "enable" or "disable", and waits until it is done. */
bool perf_tell(struct perf *perf, const char *command);
/* False if perf did not count. */
bool perf_finish(struct perf *perf, double *count, bool *multiplexed);
