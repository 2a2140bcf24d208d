/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/track.h"

#include <sys/param.h>

bool track_begin_interval(struct pool *pool, struct track *track, struct time_span interval)
{
    /* An interval that was worked out from its length can begin a little early. */
    int64_t middle = interval.start + (interval.end - interval.start) / 2;

    if (track->intervals.count && middle < list_last(&track->intervals)->end)
        return false;
    list_add(pool, &track->intervals, interval);
    return true;
}

static float absent_value(const struct track *track)
{
    return track->absent_is_zero ? 0 : NAN;
}

static struct track_row *row_at(struct pool *pool, struct track *track, uint32_t slot)
{
    while (track->rows.count <= slot)
        list_add(pool, &track->rows, {0});
    return &track->rows.at[slot];
}

static void append(const struct track *track, struct track_row *row, size_t index, float value)
{
    if (!row->count)
        row->first = index;
    if (index - row->first >= row->room) {
        row->room = 2 * (index - row->first) + 4;
        row->values = memory_checked(reallocarray(row->values, row->room, sizeof(float)));
    }
    while (row->first + row->count < index)
        row->values[row->count++] = row->is_uncounted ? NAN : absent_value(track);
    row->count = index - row->first + 1;
    row->values[row->count - 1] = value;
}

void track_put(struct pool *pool, struct track *track, uint32_t slot, double value)
{
    struct track_row *row = row_at(pool, track, slot);

    if (!track->absent_is_zero || value != 0 || row->is_uncounted)
        append(track, row, track->intervals.count - 1, (float)value);
    row->was_seen = true;
    row->is_uncounted = false;
}

void track_put_unknown(struct pool *pool, struct track *track, uint32_t slot, size_t since)
{
    struct track_row *row = row_at(pool, track, slot);

    append(track, row, since, NAN);
    row->is_uncounted = true;
}

void track_void_since(struct track *track, int64_t time)
{
    struct time_span *last = track->intervals.count ? list_last(&track->intervals) : NULL;

    if (last && last->end >= time)
        last->start = last->end;
}

/* Metrics that are sampled together are logged some milliseconds apart, which is no overlap. */
static int64_t overlap(struct time_span a, struct time_span b)
{
    int64_t shared = MIN(a.end, b.end) - MAX(a.start, b.start);

    return shared > MIN(a.end - a.start, b.end - b.start) / 4 ? shared : 0;
}

void track_extend_history(struct pool *pool, const struct track *track, struct history *history)
{
    const struct time_span *known = history->intervals.at;
    size_t count = history->intervals.count, next = 0;

    history->intervals = (__typeof__(history->intervals)){0};
    list_each (interval, &track->intervals) {
        bool is_new = interval->end > interval->start;

        for (; next < count && known[next].start < interval->end; next++) {
            if (known[next].end > interval->end && !overlap(known[next], *interval))
                break;
            list_add(pool, &history->intervals, known[next]);
            is_new &= !overlap(known[next], *interval);
        }
        if (history->intervals.count && overlap(*list_last(&history->intervals), *interval))
            is_new = false;
        if (is_new)
            list_add(pool, &history->intervals, *interval);
    }
    for (; next < count; next++)
        list_add(pool, &history->intervals, known[next]);
}

/* The row's mean over one of the history's intervals. NAN unless half of that was measured. */
static float mean_in(const struct track *track, const struct track_row *row, size_t first,
                     struct time_span wanted)
{
    double sum = 0, time = 0;

    for (size_t i = first; i < track->intervals.count; i++) {
        float value =
            i - row->first < row->count ? row->values[i - row->first] : absent_value(track);
        double shared;

        if (track->intervals.at[i].start >= wanted.end)
            break;
        shared = (double)overlap(track->intervals.at[i], wanted);
        if (!isnan(value)) {
            sum += shared * value;
            time += shared;
        }
    }
    return 2 * time >= (double)(wanted.end - wanted.start) ? (float)(sum / time) : NAN;
}

static void find_overlaps(struct pool *pool, struct track *track, const struct history *history)
{
    size_t next = 0;

    track->first_overlap = pool_alloc(pool, history->intervals.count, sizeof(size_t));
    track->outside = pool_alloc(pool, history->intervals.count, sizeof(float));
    for (size_t i = 0; i < history->intervals.count; i++) {
        struct time_span wanted = history->intervals.at[i];

        while (next < track->intervals.count && track->intervals.at[next].start < wanted.start &&
               !overlap(track->intervals.at[next], wanted))
            next++;
        track->first_overlap[i] = next;
        track->outside[i] = mean_in(track, &(struct track_row){0}, next, wanted);
    }
}

struct timeline track_resample(struct pool *pool, struct track *track, uint32_t slot,
                               const struct history *history)
{
    struct track_row *row = slot < track->rows.count ? &track->rows.at[slot] : NULL;
    struct timeline timeline = {0};

    if (!row || !row->was_seen)
        return timeline;
    if (row->is_uncounted)
        append(track, row, MAX(track->intervals.count, row->first + row->count) - 1, NAN);
    if (!track->first_overlap)
        find_overlaps(pool, track, history);
    timeline.outside = track->absent_is_zero ? track->outside : NULL;
    row->count = MIN(row->count, track->intervals.count - row->first);
    if (!row->count) {
        free(row->values);
        return timeline;
    }
    timeline.first = history_interval_at(history, track->intervals.at[row->first].start);
    timeline.values.count =
        MIN(history_interval_at(history, track->intervals.at[row->first + row->count - 1].end) + 1,
            history->intervals.count) -
        timeline.first;
    timeline.values.at = pool_alloc(pool, timeline.values.count, sizeof(float));
    for (size_t i = timeline.first; i < timeline.first + timeline.values.count; i++)
        timeline.values.at[i - timeline.first] =
            mean_in(track, row, track->first_overlap[i], history->intervals.at[i]);
    free(row->values);
    *row = (struct track_row){0};
    return timeline;
}
