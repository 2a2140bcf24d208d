/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the counters of a formula's input counted between two snapshots. Private to this stage. */
#pragma once

#include "collector/interval.h"
#include "collector/snapshot.h"

/*
 * Both snapshots must have the input. The result is kept in it, for the next formula. It has the
 * times of each value if they are asked for, or if some value has no count.
 */
const struct increases *increases_of(struct input *input, struct snapshot_pair interval,
                                     bool with_times);
