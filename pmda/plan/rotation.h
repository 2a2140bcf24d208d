/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * At each tick the kernel moves the first group to the end of its list, and then schedules groups
 * from the front until one does not fit. So where any w of k groups fit together, each runs for at
 * least w / k of the time. The fewest groups have w = 1, and can leave counters idle that stock's
 * single events would use.
 */
#pragma once

#include "plan/bin.h"

/*
 * Replaces the bins by the fewest whose lowest duty cycle is at least 95% of what the items would
 * have as groups of their own. None may be pinned. Returns w. Bins of several items come
 * fullest first.
 */
unsigned rotation_regroup(struct capacity *capacity, bin_list *bins);
