/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of `topdown` share. */
#pragma once

#include "config/config.h"
#include "machine/machine.h"
#include "tools/pcp-perfevent/topdown_view.h"

/* What the options ask for. */
struct topdown {
    struct invocation *invocation;
    int deepest;        /* level */
    const char *cgroup; /* as typed, but sanitized; or NULL */
    int pid;            /* or 0 */
    struct machine here;
    const struct config *config; /* the agent's, if the source is this machine; else NULL */
    bool has_printed;
};

/* Prints it as the options ask. Its views must have been judged. */
void topdown_show(struct topdown *topdown, struct pool *pool, struct measurement *measurement);

/* These return the exit status. */
int topdown_read_served(struct topdown *topdown);
int topdown_drill(struct topdown *topdown);
