/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The counters behind some formulas at one moment. Private to this stage. */
#pragma once

#include "collector/formula.h"
#include "collector/window.h"

/* In `enabled_ns`, for a counter that could not be read or is not running. */
#define NO_SAMPLE UINT64_MAX
#define NOT_IN_SNAPSHOT UINT32_MAX

struct snapshot {
    struct snapshot *next, **link; /* in the list of all */
    unsigned holders;
    unsigned epoch;
    bool is_paused;
    bool has_every_input; /* which saves looking */
    uint64_t serial;
    uint64_t began, ended; /* the reads */
    size_t size;
    uint32_t *offsets;      /* by an input's index: where its samples begin */
    struct sample *samples; /* for each term of each value */
};

struct snapshots {
    struct snapshot *first;
    size_t bytes;
    size_t full_size; /* of one that has every input */
    uint64_t serial;  /* of the last one taken */
    unsigned epoch;   /* no interval spans a change of it, which a pause or hotplug makes */

    struct window_history window;
    uint64_t read_began; /* the last read */

    double *registers; /* for evaluating */
    size_t register_count;
};

static inline const struct sample *snapshot_samples(const struct snapshot *snapshot,
                                                    const struct input *input)
{
    uint32_t offset = snapshot->offsets[input->index];

    return offset == NOT_IN_SNAPSHOT ? NULL : &snapshot->samples[offset];
}

/* Of the inputs that are wanted, whose groups have just been read. The caller holds it. */
struct snapshot *snapshots_take(struct snapshots *snapshots, const struct series_set *set);
void snapshots_release(struct snapshots *snapshots, struct snapshot *snapshot);
/*
 * Lays each snapshot out for a new set of series. `old` may be NULL. A new cgroup's counters began
 * at 0, but one that a reload has only just chosen was at work before.
 */
void snapshots_move(struct snapshots *snapshots, const struct series_set *old,
                    const struct series_set *fresh, bool new_began_at_zero);
void snapshots_free(struct snapshots *snapshots);
