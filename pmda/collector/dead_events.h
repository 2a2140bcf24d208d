/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Events that open but may never count, as when a hypervisor filters them. The zero of such a
 * counter is not served until its event has advanced somewhere, nor after it has stopped
 * everywhere; see struct evidence.
 */
#pragma once

#include "collector/collector.h"

/* It outlives the plans, so that an event has to prove itself only once. */
struct evidence_store {
    struct pool pool;
    struct table by_key;
};

/* Marks the counters of the plan that the monitor has just taken. */
void dead_events_mark(struct collector *collector);
