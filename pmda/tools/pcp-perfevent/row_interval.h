/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an interval's counts cover, for the instances that come and go: cgroups and processes. */
#pragma once

#include <stdbool.h>

#include "common/clock.h"

/*
 * Whether an instance that the earlier sample lacks has counted from 0 since then. `start_time` is
 * the agent's, in seconds, or NAN. A sample's time is taken a moment after its values.
 */
static inline bool row_began_since(double start_time, int64_t earlier_sample)
{
    return earlier_sample && start_time >= (double)earlier_sample / SECOND - 0.1;
}

/* Whether an interval's counts miss some work. Each coverage is NAN if its sample has none. */
static inline bool row_is_partial(double earlier_coverage, double coverage, bool began_since)
{
    return coverage < (began_since ? 1 : earlier_coverage);
}
