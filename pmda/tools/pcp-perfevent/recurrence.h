/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells what comes at the same time each day, as a backup does, from an incident. */
#pragma once

#include "tools/pcp-perfevent/incidents.h"
#include "tools/pcp-perfevent/signals.h"

/*
 * On how many days the signal that found it, which may be a cgroup's, moves alike at that time. It
 * is 0 unless that is most days. `load` is the machine's, for a cgroup that has a new name each
 * day.
 */
int recurrence_days(const struct incident *incident, const struct signal *signal,
                    const struct signal *load);
/* Whether both recur, and at the same time of day. */
bool recurrence_is_shared(const struct incident *a, const struct incident *b);
