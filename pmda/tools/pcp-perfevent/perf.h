/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One run of perf. The program exits if perf cannot be run at all. */
#pragma once

#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

#include "common/pool.h"

struct perf {
    pid_t pid;
    int control, acknowledgement;
    FILE *output;
};

/* Returns the lines that it printed. The last argument is NULL. */
text_list perf_run(struct pool *pool, const char *const *arguments);

/* Starts `perf stat`, which counts only while it is told to. */
void perf_start(struct perf *perf, struct pool *pool, const text_list *options);
/* Sends "ping", "enable" or "disable", and waits until it is done. False if perf has ended. */
bool perf_tell(struct perf *perf, const char *command);
/* Ends it, and returns the lines that it printed. */
text_list perf_finish(struct perf *perf, struct pool *pool);
