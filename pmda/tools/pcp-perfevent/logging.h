/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a pmlogger records the agent of the current context. */
#pragma once

#include "common/pool.h"

enum logging_state {
    LOGGING_YES,
    LOGGING_NO,
    LOGGING_UNKNOWN
};

struct logging {
    enum logging_state state;
    text_list archives; /* that are being written with the agent's metrics */
    const char *reason; /* "cause; cure", or NULL if it is logged */
};

struct logging logging_find(struct pool *pool);
