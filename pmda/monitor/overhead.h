/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Decides which events the BPF program may read, so that it keeps to [agent] max_overhead. The
 * allowance works as a token bucket: a short burst costs no data, and the long-run share is
 * bounded.
 */
#pragma once

#include "plan/plan.h"

/* What the program has spent so far, over all CPUs. */
struct overhead_sample {
    uint64_t at;
    uint64_t spent_ns, slices;
    uint64_t column_ns[ATTRIBUTED_MAX]; /* the parts of spent_ns that went on reading each */
};

struct overhead {
    double allowed_cpus; /* the share, times the CPUs that are online */
    size_t columns;
    struct overhead_sample last;
    double debt_ns; /* spent beyond the allowance, and not yet made up for */
    struct shed_column {
        size_t column;
        double ns_per_slice;
    } shed[ATTRIBUTED_MAX]; /* in the order of shedding */
    size_t shed_count;
    /* With nothing left to shed, the program is detached until this time. Otherwise it is 0. */
    uint64_t attach_at;
    uint64_t detached_ns; /* for how long it was the last time, if the load has not passed since */
};

/* Sheds columns, takes them back, or sets or clears `attach_at`. */
void overhead_update(struct overhead *overhead, const struct overhead_sample *sample);
bool overhead_sheds(const struct overhead *overhead, size_t column);
/* The next update is due at this time, or once the program has spent this much in all. */
uint64_t overhead_due(const struct overhead *overhead);
uint64_t overhead_due_at_spent(const struct overhead *overhead);
