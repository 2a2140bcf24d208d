/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/window.h"

#include <string.h>

#include "collector/interval.h"
#include "collector/private.h"
#include "common/clock.h"

static uint64_t length_of(const struct collector *collector)
{
    return collector->config->window_s * SECOND;
}

static bool is_old_enough(const struct collector *collector, const struct snapshot *snapshot,
                          const struct snapshot *end)
{
    return snapshot->ended + length_of(collector) <= end->began;
}

/* An agent or a formula that is younger than the window has only its time so far. */
struct snapshot *interval_window_start(const struct collector *collector,
                                       const struct snapshot *end, const struct series *series)
{
    const struct window_history *history = &collector->snapshots.window;
    struct snapshot *start = NULL;

    if (history->resumed_at == NEVER ||
        (history->resumed_at && history->resumed_at + length_of(collector) > end->began))
        return NULL;
    for (size_t i = 0; i < history->count && history->snapshots[i]->serial < end->serial; i++) {
        struct snapshot *snapshot = history->snapshots[i];

        if (series && !interval_can_start_at(snapshot, series))
            continue;
        if (!start || is_old_enough(collector, snapshot, end))
            start = snapshot;
    }
    return start;
}

/* The groups must all be running, or a snapshot would lack some. */
static bool may_renew(const struct collector *collector)
{
    return collector->series->has_formulas && !collector->dry_run && !collector->monitor.paused &&
           !collector->machine_changed && !monitor_is_busy(&collector->monitor);
}

/* When the newest snapshot will be so old. */
static uint64_t due_after(const struct collector *collector, uint64_t age_ns)
{
    const struct window_history *history = &collector->snapshots.window;

    if (!may_renew(collector))
        return NEVER;
    if (!history->count || !history->snapshots[history->count - 1]->has_every_input)
        return 0;
    return history->snapshots[history->count - 1]->ended + age_ns;
}

uint64_t window_due(const struct collector *collector)
{
    return due_after(collector, length_of(collector));
}

static void drop(struct collector *collector, size_t position)
{
    struct window_history *history = &collector->snapshots.window;

    snapshot_release(collector, history->snapshots[position]);
    history->count--;
    memmove(&history->snapshots[position], &history->snapshots[position + 1],
            (history->count - position) * sizeof(*history->snapshots));
}

static void keep(struct collector *collector, struct snapshot *snapshot)
{
    struct window_history *history = &collector->snapshots.window;

    while (history->count > 1 && is_old_enough(collector, history->snapshots[1], snapshot))
        drop(collector, 0);
    if (history->count == WINDOW_SNAPSHOTS_MAX)
        drop(collector, history->count - 1);
    snapshot_hold(snapshot);
    history->snapshots[history->count++] = snapshot;
    if (history->resumed_at == NEVER)
        history->resumed_at = snapshot->ended;
}

void window_renew(struct collector *collector)
{
    struct snapshot *snapshot;

    interval_want_all(collector);
    collector_read(collector);
    snapshot = interval_end(collector);
    keep(collector, snapshot);
    snapshot_release(collector, snapshot);
}

void window_fetched(struct collector *collector)
{
    struct snapshots *snapshots = &collector->snapshots;
    struct snapshot *latest = snapshots->first;

    if (snapshots->read_began < due_after(collector, length_of(collector) / WINDOW_STEPS))
        return;
    /* The fetch itself may have read them all. */
    if (latest && latest->began == snapshots->read_began && latest->has_every_input &&
        latest->epoch == snapshots->epoch)
        keep(collector, latest);
    else
        window_renew(collector);
}

void window_break(struct collector *collector)
{
    struct window_history *history = &collector->snapshots.window;

    while (history->count)
        drop(collector, 0);
    history->resumed_at = NEVER;
}
