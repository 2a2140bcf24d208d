/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Keeps each exported value continuous while the counters behind it come and go: across hotplug
 * and reloads.
 */
#pragma once

#include "collector/series.h"

/* The last values of instances that are not being served, newest first. */
struct carryover {
    struct pool pool;
    LIST(struct carryover_entry *) unserved;
};

/* Sets the offsets of the fresh values. The old set's counters must still be readable. */
void carryover_apply(struct carryover *carryover, struct series_set *old, struct series_set *fresh);
void carryover_free(struct carryover *carryover);
