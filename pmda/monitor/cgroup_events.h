/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The state of the events method, which adds each cgroup's counters on all CPUs to its row. */
#pragma once

#include "monitor/rows.h"

struct cgroup_events {
    struct pool pool; /* of the current plan */
    LIST(struct cgroup_counter) counters;
    bool needs_check; /* of which cgroups are counted, once the groups are as planned */
    bool was_paused;  /* at the last check */
};
