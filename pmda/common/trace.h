/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Debug output for PCP's -D option. Only the last stage may use libpcp, so it passes them in. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"

enum trace_topic {
    TRACE_RESOLVE, /* appl0: what each line of the config becomes */
    TRACE_PLAN,    /* appl1: trial opens, and the groups chosen */
    TRACE_GROUPS,  /* appl2: each change of a group's state */
    TRACE_TOPICS
};

extern struct trace_options {
    bool enabled[TRACE_TOPICS];
    void (*write_line)(const char *line);
} trace_options;

static inline bool trace_is_on(enum trace_topic topic)
{
    return trace_options.enabled[topic];
}

void trace_print(enum trace_topic topic, const char *format, ...) PRINTF_LIKE(2);

/* The arguments are evaluated only if the topic is on. */
#define trace(topic, ...) (trace_is_on(topic) ? trace_print(topic, __VA_ARGS__) : (void)0)
