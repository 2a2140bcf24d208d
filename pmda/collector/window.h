/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Snapshots of the last [agent] window, at which the interval of a client without an earlier fetch
 * begins. Private to this stage.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    /* Fetches leave this many snapshots in a window at most. Reloads can add more. */
    WINDOW_STEPS = 4,
    WINDOW_SNAPSHOTS_MAX = 2 * WINDOW_STEPS
};

struct collector;

struct window_history {
    struct snapshot *snapshots[WINDOW_SNAPSHOTS_MAX]; /* oldest first */
    size_t count;
    /* When counting went on after the last pause or hotplug: 0 if there was none, or NEVER. */
    uint64_t resumed_at;
};

/* When window_renew() is due even if nobody fetches: 0 for at once, or NEVER. */
uint64_t window_due(const struct collector *collector);
/* Reads every formula's counters, and keeps the snapshot. */
void window_renew(struct collector *collector);
/* A fetch has woken the agent anyway, so this renews the window sooner than the timer would. */
void window_fetched(struct collector *collector);
/* Forgets the snapshots, since no interval may span a pause or hotplug. */
void window_break(struct collector *collector);
