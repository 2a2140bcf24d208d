/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/counter.h"

#include <math.h>

void counter_scale_in(struct counter *counter, uint64_t increase, uint64_t enabled_ns,
                      uint64_t running_ns, uint64_t patience_ns)
{
    counter->owed_ns += enabled_ns > running_ns ? enabled_ns - running_ns : 0;
    if (running_ns) {
        /* Only the estimated part goes through a double, so what was measured stays exact. */
        double estimate =
            counter->fraction + (double)increase * (double)counter->owed_ns / (double)running_ns;
        double whole = floor(fmin(estimate, 0x1p63));

        counter->wraps += __builtin_add_overflow(counter->total, (uint64_t)whole, &counter->total);
        counter->fraction = fmin(estimate - whole, 1);
        counter->owed_ns = 0;
        counter->measured = true;
    }
    counter->valid = counter->measured && counter->owed_ns <= patience_ns;
}
