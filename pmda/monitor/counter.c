/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/counter.h"

#include <math.h>

#include "common/clock.h"

/* An estimate needs this much running time, or else a tenth of what rotation should have given. */
#define SAMPLE_NS (100 * MILLISECOND)

static struct short_sample *sample_of(struct counter *counter)
{
    return counter->is_cell ? &counter->cell_sample : &counter->details->sample;
}

/* Gives up estimating the missed time. */
static void drop_missed(struct counter *counter)
{
    counter_raise(counter, sample_of(counter)->count);
    *sample_of(counter) = (struct short_sample){0};
    counter->missed_ns = 0;
    counter->has_sample = false;
}

/* Only the estimated part goes through a double, so what was measured stays exact. */
static void add_with_estimate(struct counter *counter, uint64_t count, uint64_t running_ns)
{
    double estimate =
        counter->fraction + (double)count * (double)counter->missed_ns / (double)running_ns;
    uint64_t whole = estimate < 0x1p63 ? (uint64_t)estimate : INT64_MAX;

    counter_raise(counter, count);
    counter_raise(counter, whole);
    counter->fraction = estimate < 0x1p63 ? (float)(estimate - (double)whole) : 0;
    counter->missed_ns = 0;
    counter->has_run = true;
}

static void add_sample(struct counter *counter, uint64_t count, uint64_t running_ns,
                       const struct rotation *rotation)
{
    if (counter->has_sample) {
        count += sample_of(counter)->count;
        running_ns += sample_of(counter)->running_ns;
        *sample_of(counter) = (struct short_sample){0};
    }
    counter->has_sample =
        running_ns < SAMPLE_NS && running_ns * 10 * rotation->competing_groups < counter->missed_ns;
    if (counter->has_sample)
        *sample_of(counter) = (struct short_sample){count, running_ns};
    else
        add_with_estimate(counter, count, running_ns);
}

void counter_scale(struct counter *counter, uint64_t increase, struct interval interval,
                   const struct rotation *rotation)
{
    if (interval.enabled_ns > interval.running_ns)
        counter->missed_ns += interval.enabled_ns - interval.running_ns;
    if (interval.running_ns)
        add_sample(counter, increase, interval.running_ns, rotation);
    else
        counter_raise(counter, increase);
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
    uint64_t covered_ns = counter->enabled_ns - counter->missed_ns;
    double count = counter_real_total(counter) + (double)sample_of(counter)->count;

    if (counter->missed_ns && covered_ns)
        counter_raise(
            counter,
            (uint64_t)fmin(count / (double)covered_ns * (double)counter->missed_ns, 0x1p63));
    drop_missed(counter);
}
