/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Timelines that are worked out from others. */
#pragma once

#include "tools/pcp-perfevent/history.h"

struct timeline derive_sum(struct pool *pool, const struct history *history,
                           const struct timeline *a, const struct timeline *b);
/* It has no value where the divisor is 0, and no values at all if it would have none. */
struct timeline derive_ratio(struct pool *pool, const struct history *history,
                             const struct timeline *dividend, const struct timeline *divisor);
/* In place. */
struct timeline derive_multiple(struct timeline *timeline, double factor);

/* Gives the machine the measures that no metric has, and empties those that have no value. */
void derive_measures(struct pool *pool, struct history *history);
