/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/counter.h"

#include <math.h>

#include "common/clock.h"

/* An estimate needs this much running time, or else a tenth of what rotation should have given. */
#define SAMPLE_NS (100 * MILLISECOND)

static bool sample_is_enough(const struct counter *counter, const struct rotation *rotation)
{
    uint64_t sample_ns = counter->details->sample_ns;

    return sample_ns >= SAMPLE_NS ||
           (sample_ns && sample_ns * 10 * rotation->competing_groups >= counter->missed_ns);
}

void counter_drop_missed(struct counter *counter)
{
    counter_raise(counter, counter->details->sample_count);
    counter->missed_ns = counter->details->sample_ns = counter->details->sample_count = 0;
}

/* Only the estimated part goes through a double, so what was measured stays exact. */
static void add_estimate(struct counter *counter)
{
    struct counter_details *details = counter->details;
    double estimate = details->fraction + (double)details->sample_count *
                                              (double)counter->missed_ns /
                                              (double)details->sample_ns;
    double whole = floor(fmin(estimate, 0x1p63));

    counter_raise(counter, (uint64_t)whole);
    details->fraction = fmin(estimate - whole, 1);
    counter_drop_missed(counter);
    counter->has_run = true;
}

void counter_scale(struct counter *counter, uint64_t increase, struct interval interval,
                   const struct rotation *rotation)
{
    if (interval.enabled_ns > interval.running_ns)
        counter->missed_ns += interval.enabled_ns - interval.running_ns;
    if (interval.running_ns) {
        counter->details->sample_count += increase;
        counter->details->sample_ns += interval.running_ns;
        if (sample_is_enough(counter, rotation))
            add_estimate(counter);
    } else {
        counter_raise(counter, increase);
    }
    if (counter->missed_ns > rotation->stall_limit_ns)
        counter->state = TOTAL_STALLED;
    else
        counter->state = counter->has_run ? TOTAL_CURRENT : TOTAL_NONE;
}

void counter_miss(struct counter *counter, uint64_t enabled_ns)
{
    counter->enabled_ns += enabled_ns;
    counter->missed_ns += enabled_ns;
    counter->state = TOTAL_UNTRUSTED;
}

void counter_settle(struct counter *counter)
{
    uint64_t covered_ns = counter->enabled_ns - counter->missed_ns - counter->details->sample_ns;

    if (counter->missed_ns && covered_ns)
        counter_raise(counter, (uint64_t)fmin(counter_real_total(counter) / (double)covered_ns *
                                                  (double)counter->missed_ns,
                                              0x1p63));
    counter_drop_missed(counter);
}
