/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a group, checks what the kernel says, and updates the counters and the group's state. */
#pragma once

#include "monitor/group.h"

/* Longer than a tick of the coarsest clock that the kernel may time events with. */
#define FROZEN_NS (50 * MILLISECOND)

/* Whether it ran for clearly less of the interval than was planned. */
bool group_missed_turns(const struct group *group, struct interval interval);
/* Does nothing to a disabled or frozen group. `now` only serves to tell that it has stopped. */
void group_read(struct group *group, uint64_t now);
/* The last read before its counters move on. Does nothing unless the group has a baseline. */
void group_flush(struct group *group);
/* Takes a new baseline, and drops what the group has counted since the last one. */
void group_discard_counts(struct group *group);
/*
 * Finds out whether a waiting group runs. The counters are left alone, since scaling from so short
 * an interval would be inaccurate.
 */
void group_check_running(struct group *group, uint64_t now);
