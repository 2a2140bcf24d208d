/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether a series is counting, as of the last read, and why not. Nothing here allocates. */
#pragma once

#include "collector/collector.h"

/* The numbers are exported, so new states go at the end. */
enum event_state {
    STATE_COUNTING,
    STATE_MULTIPLEXED,
    STATE_STARVED,
    STATE_FAILING,
    STATE_PAUSED,
    STATE_OFFLINE,
    STATE_OPENING,
    STATE_REFUSED,
    STATE_DEAD,
    STATE_SHED,
    STATES
};

const char *state_name(enum event_state state);
/* The state on the CPU where the series is worst off. */
enum event_state health_state(const struct collector *collector, const struct series *series);
/* The least that is planned for any of its groups; NAN unless it is counting or multiplexed. */
double health_duty_cycle(const struct collector *collector, const struct series *series);
/* "cause; cure", or nothing for a series that is counting and has advanced. */
void health_explain(const struct collector *collector, const struct series *series, char *text,
                    size_t size);
