/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One metric's values, in the intervals in which that metric was logged. Metrics need not be logged
 * together, so each is resampled to the history's intervals once all have been read.
 */
#pragma once

#include "tools/pcp-perfevent/history.h"

struct track_row {
    float *values; /* from malloc(), as a pool could not grow or free them */
    size_t first, count, room;
    bool was_seen;
    bool is_uncounted; /* since its last value, so its absence does not mean 0 */
};

struct track {
    bool absent_is_zero; /* as for a cgroup that does not exist; otherwise it is not known */
    LIST(struct time_span) intervals;
    LIST(struct track_row) rows; /* by slot */

    /* For each of the history's intervals, the first of the track's that overlaps it. */
    size_t *first_overlap;
    float *outside;
};

/* False if the track has that time already, as when archives overlap. */
bool track_begin_interval(struct pool *pool, struct track *track, struct time_span interval);
/* For the interval that was begun last. */
void track_put(struct pool *pool, struct track *track, uint32_t slot, double value);
/* Says that nothing is known of the row from that interval of the track up to its next value. */
void track_put_unknown(struct pool *pool, struct track *track, uint32_t slot, size_t since);
/* Takes back the last interval, if it ended at that time or later. */
void track_void_since(struct track *track, int64_t time);

/* Adds to the history those of the track's intervals that fall where it has none. */
void track_extend_history(struct pool *pool, const struct track *track, struct history *history);
/* This frees the row, so it can be called only once for each slot. */
struct timeline track_resample(struct pool *pool, struct track *track, uint32_t slot,
                               const struct history *history);
