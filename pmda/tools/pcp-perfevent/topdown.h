/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the options of `topdown` ask for. */
#pragma once

#include "config/config.h"
#include "machine/machine.h"
#include "tools/pcp-perfevent/topdown_view.h"

struct topdown {
    struct invocation *invocation;
    int deepest;        /* level */
    const char *cgroup; /* as typed, but sanitized; or NULL */
    int pid;            /* or 0 */
    struct machine here;
    const struct config *config; /* the agent's, if the source is this machine; else NULL */
    bool has_printed;
};
