/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Who has paused the agent, and since when. */
#pragma once

#include <stdint.h>

#include "common/holders.h"

struct pause_record {
    struct pool pool;
    holder_list holders; /* none while the agent counts */
    text_list lines;     /* that describe them */
    const char *text;    /* those, one to a line */
    time_t began;
    bool has_counted; /* the agent has counted, so it saw the present pause begin */
};

struct agent;

/* Logs what has changed. `fd` is the lock file, or -1 if the agent is not paused. */
void pause_update(struct agent *agent, int fd);
uint64_t pause_seconds(const struct pause_record *pause);
