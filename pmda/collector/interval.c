/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/interval.h"

#include <math.h>
#include <sys/param.h>

#include "collector/private.h"
#include "common/clock.h"

/* One pminfo or one scrape is many fetches, which should all get the same long interval. */
#define SHORTEST_SHARED_NS SECOND
/* Longer than the usual gap between scrapes, so that those leave no time out. */
#define OLDEST_SHARED_NS (180 * SECOND)

enum {
    SNAPSHOT_BYTES_MIN = 64 << 20,
    FULL_SNAPSHOTS_MIN = 16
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

static bool is_usable(const struct snapshots *snapshots, const struct snapshot *snapshot,
                      const struct series *series)
{
    return snapshot && snapshot->epoch == snapshots->epoch &&
           interval_can_start_at(snapshot, series);
}

const struct snapshot *interval_shared_start(struct collector *collector,
                                             const struct series *series)
{
    struct snapshots *snapshots = &collector->snapshots;

    if (!is_usable(snapshots, snapshots->newer, series))
        return NULL;
    if (clock_now() >= snapshots->newer->ended + SHORTEST_SHARED_NS)
        snapshots->newer_was_used = true;
    else if (is_usable(snapshots, snapshots->older, series))
        return snapshots->older;
    return snapshots->newer;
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

void interval_want_groups(struct collector *collector, const struct series *series)
{
    list_each (part, &series->computation->parts)
        for (size_t i = 0; i < part->source->program.inputs.count; i++)
            collector_want_series(collector, &part->inputs[i].input->series);
}

struct snapshot *interval_end(struct collector *collector)
{
    struct snapshot *snapshot = snapshots_take(&collector->snapshots, collector->series);

    snapshot->is_paused = collector->monitor.paused;
    return snapshot;
}

double interval_seconds(struct snapshot_pair interval)
{
    const struct snapshot *from = interval.from, *to = interval.to;

    if (!from || from->epoch != to->epoch || from->is_paused)
        return NAN;
    return (double)(to->began - from->began + to->ended - from->ended) / 2 / SECOND;
}

void snapshot_hold(struct snapshot *snapshot)
{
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

/* The groups must all be running, or the baseline would lack some. */
bool interval_shared_are_due(const struct collector *collector)
{
    return collector->snapshots.shared_are_due && collector->series->has_formulas &&
           !collector->dry_run && !collector->monitor.paused && !collector->machine_changed &&
           !monitor_is_busy(&collector->monitor);
}

void interval_renew_shared(struct collector *collector)
{
    struct snapshots *snapshots = &collector->snapshots;

    list_each (input, &collector->series->inputs)
        want_input(collector, *input);
    collector_read(collector);
    snapshots_release(snapshots, snapshots->older);
    snapshots->older = snapshots->newer;
    snapshots->newer = interval_end(collector);
    snapshots->shared_are_due = snapshots->newer_was_used = false;
}

void interval_break(struct collector *collector)
{
    collector->snapshots.epoch++;
    collector->snapshots.shared_are_due = true;
}

void interval_fetched(struct collector *collector)
{
    struct snapshots *snapshots = &collector->snapshots;

    snapshots->shared_are_due |=
        snapshots->newer_was_used ||
        (snapshots->newer && snapshots->read_began > snapshots->newer->ended + OLDEST_SHARED_NS);
    if (interval_shared_are_due(collector))
        interval_renew_shared(collector);
}
