/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds in each archive the metrics that a history is made of, and records their values. */
#pragma once

#include "tools/pcp-perfevent/track.h"

enum {
    /* Tracks of the machine that are not yet in the unit of a measure. */
    INPUT_BUSY_SHARE = MEASURES,
    INPUT_STOLEN_CPUS,
    MACHINE_INPUTS
};

struct recording {
    const char *host;
    struct time_span span, asked;
    struct track machine[MACHINE_INPUTS]; /* each has only slot 0 */
    struct track rows[HISTORY_KINDS][ROW_MEASURES];
    text_list instances;      /* by slot */
    struct table known_names; /* what people call a cgroup, by its path */
    struct table nodes;       /* the name of a CPU's NUMA node, by the CPU's name */
    LIST(int64_t) pauses;     /* the times of the samples that showed one */
    double cpus;              /* 0 if the archives do not say */
    bool has_agent;           /* some archive has a metric of the agent's, or of stock's */
    bool was_multiplexed;
    bool ipc_is_unsound; /* instructions and cycles were not counted on the same CPUs */
};

/* As history_read(). */
void recording_read(struct invocation *invocation, int64_t margin, struct recording *recording);
