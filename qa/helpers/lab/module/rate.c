/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How fast things count. The tests work the same figures out in rates.py. */
#include "lab.h"

#include <linux/math64.h>

/* 10 to 92. The modulus is prime, so one wrong bit always changes the weight. */
unsigned rate_weight(u64 config, u64 config1)
{
    return 10 + (config % 83 + config1 % 83) * 37 % 83;
}

/* Each microsecond counts weight x (16 + place): three quarters for the user, one for the kernel.
 */
void rate_set(struct perf_event *event, unsigned weight, unsigned place)
{
    unsigned long quarters = 3 * !event->attr.exclude_user + !event->attr.exclude_kernel;

    event_rate(event) = quarters * weight * (16 + place);
}

u64 rate_count(const struct perf_event *event, u64 nanoseconds)
{
    return mul_u64_u32_div(nanoseconds, event_rate(event), 4000);
}

void rate_advance(struct perf_event *event, u64 raw)
{
    local64_add((s64)raw - local64_xchg(&event->hw.prev_count, raw), &event->count);
}
