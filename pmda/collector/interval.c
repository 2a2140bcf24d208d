/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/interval.h"

#include <math.h>
#include <sys/param.h>

#include "collector/private.h"
#include "common/clock.h"

enum {
    SNAPSHOT_BYTES_MIN = 64 << 20,
    FULL_SNAPSHOTS_MIN = 16 + WINDOW_SNAPSHOTS_MAX
};

bool interval_can_start_at(const struct snapshot *baseline, const struct series *series)
{
    if (baseline->has_every_input)
        return true;
    list_each (part, &series->computation->parts)
        for (size_t i = 0; i < part->source->program.inputs.count; i++)
            if (!snapshot_samples(baseline, part->inputs[i].input))
                return false;
    return true;
}

bool interval_was_broken(const struct collector *collector, const struct snapshot *baseline)
{
    return baseline->epoch != collector->snapshots.epoch;
}

static void want_input(struct collector *collector, struct input *input)
{
    if (input->wanted_in == collector->snapshots.serial + 1)
        return;
    input->wanted_in = collector->snapshots.serial + 1;
    collector_want_series(collector, &input->series);
}

void interval_want(struct collector *collector, const struct series *series)
{
    list_each (part, &series->computation->parts)
        for (size_t i = 0; i < part->source->program.inputs.count; i++)
            want_input(collector, part->inputs[i].input);
}

void interval_want_all(struct collector *collector)
{
    list_each (input, &collector->series->inputs)
        want_input(collector, *input);
}

struct snapshot *interval_end(struct collector *collector)
{
    struct snapshot *snapshot = snapshots_take(&collector->snapshots, collector->series);

    snapshot->is_paused = collector->monitor.paused;
    return snapshot;
}

double interval_length(struct snapshot_pair interval)
{
    const struct snapshot *from = interval.from, *to = interval.to;

    return (double)(to->began - from->began + to->ended - from->ended) / 2 / SECOND;
}

double interval_seconds(struct snapshot_pair interval, const struct series *series)
{
    const struct snapshot *from = interval.from, *to = interval.to;
    enum target_kind kind = series->output->target;

    if (!from || from->rows[kind].epoch != to->rows[kind].epoch)
        return NAN;
    if ((from->epoch != to->epoch || from->is_paused) && series_stops_in_pause(series))
        return NAN;
    return interval_length(interval);
}

void snapshot_hold(struct snapshot *snapshot)
{
    if (snapshot)
        snapshot->holders++;
}

void snapshot_release(struct collector *collector, struct snapshot *snapshot)
{
    snapshots_release(&collector->snapshots, snapshot);
}

bool snapshots_are_full(const struct collector *collector)
{
    const struct snapshots *snapshots = &collector->snapshots;

    return snapshots->bytes > MAX(SNAPSHOT_BYTES_MIN, FULL_SNAPSHOTS_MIN * snapshots->full_size);
}
