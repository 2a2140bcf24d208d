/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints and counts the outcomes of `compare`, a line for each event or metric. */
#pragma once

#include "collector/collector.h"
#include "common/clock.h"

#define WINDOW_NS (500 * MILLISECOND)
#define TOLERANCE 0.01
#define MULTIPLEXED_TOLERANCE 0.10

enum outcome {
    AGREE,
    DIFFER,
    UNCOMPARED,
    OUTCOMES
};

struct comparison {
    struct pool *pool;
    struct collector *collector;
    unsigned outcomes[OUTCOMES];
};

void comparison_add(struct comparison *comparison, const char *name, const char *ours,
                    const char *theirs, bool agree, bool multiplexed);
void comparison_skip(struct comparison *comparison, const char *name, const char *why);
/* Call it before each window: counters that wrap must not wait unread for their turn. */
void comparison_read_all(const struct comparison *comparison);
