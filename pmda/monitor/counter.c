/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/counter.h"

#include <math.h>

void counter_scale(struct counter *counter, uint64_t increase, struct interval interval,
                   uint64_t stall_limit_ns)
{
    if (interval.enabled_ns > interval.running_ns)
        counter->missed_ns += interval.enabled_ns - interval.running_ns;
    if (interval.running_ns) {
        /* Only the estimated part goes through a double, so what was measured stays exact. */
        double estimate = counter->details->fraction + (double)increase *
                                                           (double)counter->missed_ns /
                                                           (double)interval.running_ns;
        double whole = floor(fmin(estimate, 0x1p63));

        counter->wraps += __builtin_add_overflow(counter->total, (uint64_t)whole, &counter->total);
        counter->details->fraction = fmin(estimate - whole, 1);
        counter->missed_ns = 0;
        counter->has_run = true;
    }
    if (counter->missed_ns > stall_limit_ns)
        counter->state = TOTAL_STALLED;
    else
        counter->state = counter->has_run ? TOTAL_CURRENT : TOTAL_NONE;
}
