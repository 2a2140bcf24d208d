/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Energy, and the work of one cgroup or process, give away what others are doing if they are
 * sampled quickly enough. So all clients below root share one reading of these guarded values,
 * which is held for HOLD_NS. The values stay where they are: holding them means not reading again.
 */
#pragma once

#include "collector/interval.h"
#include "metrics/catalog.h"

#define HOLD_NS (100 * MILLISECOND)

struct hold {
    uint64_t ends_at;
    struct snapshot *snapshot; /* of that reading; NULL if there are no formulas */
    uint64_t updates;          /* collector_updates() while the values are still the held ones */
    uint64_t waits_paid_at;    /* when the time spent waiting will be within its share again */
};

enum hold_outcome {
    HOLD_NOT_NEEDED,
    HOLD_RENEWED, /* everything has just been read */
    HOLD_KEPT,
    HOLD_REFUSED /* the values are too new to show, and there has been too much waiting */
};

/* Whether the metric tells of energy, or of a cgroup or process. */
bool metric_is_private(const struct metric *metric);
/* Whether the metric is private, or a fetch of it may read a private one's counters. */
bool metric_is_guarded(const struct metric *metric);

/*
 * Readies the guarded values for a client below root, and may wait for up to HOLD_NS. `interval_ns`
 * is the time since that client last fetched any, or 0.
 */
enum hold_outcome hold_use(struct hold *hold, struct collector *collector, uint64_t interval_ns);
/* When the held values were read. If none are held, it reads and holds them. */
uint64_t hold_time(struct hold *hold, struct collector *collector);
/* As collector_read(), when nothing that is guarded is wanted. */
void hold_read_others(struct hold *hold, struct collector *collector);
/* While a hold is on, the kernel's notices of cgroups and processes must wait. */
bool hold_is_on(const struct hold *hold);
void hold_free(struct hold *hold, struct collector *collector);
