/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a series is counting at this moment, and why not. Nothing here allocates. */
#pragma once

#include "collector/series.h"

/* The numbers are exported, so new states go at the end. */
enum state {
    STATE_COUNTING,
    STATE_MULTIPLEXED,
    STATE_STARVED,
    STATE_FAILING,
    STATE_PAUSED,
    STATE_OFFLINE,
    STATE_OPENING,
    STATE_REFUSED,
    STATES
};

struct health {
    enum state state;
    const struct counter *counter; /* the one that is worst off */
};

const char *state_name(enum state state);
struct health health_of(const struct series *series, const struct monitor *monitor);
void health_explain(const struct series *series, struct health health, char *text, size_t size);
/* How many pairs of event and CPU are counting. */
size_t health_active(const struct series_set *set, const struct monitor *monitor);
