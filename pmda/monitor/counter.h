/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The running total of one member in one place. It outlives the groups that count it. */
#pragma once

#include "plan/plan.h"

struct counter_key {
    struct member_key member;
    int64_t instance_cpu;
    uint64_t cgroup; /* 0: system-wide */
};

struct counter {
    uint64_t total; /* scaled for multiplexing */
    uint64_t enabled_ns, running_ns;
    struct group *group; /* NULL while it is not open */
    bool valid;          /* the total is up to date */
    bool measured;       /* it has run at some time */
    bool misread;        /* a reading has been thrown away at some time */
    int error;           /* errno from the last attempt to open it */
    uint64_t owed_ns;    /* enabled time since it last ran, which the total does not cover yet */
    double fraction;     /* what scaling left over, below one count */
    uint32_t wraps;      /* RAPL's unit is so small that a total passes 64 bits within a year */
    unsigned plan_serial, error_serial;
    const char *name; /* valid while the current plan wants it */
    struct counter_key key;
};

/*
 * Adds what an increase implies for the time in which the counter was enabled but idle. If it did
 * not run, the interval is left for the next increase to cover, and the total stays valid for no
 * more than `patience_ns`.
 */
void counter_scale_in(struct counter *counter, uint64_t increase, uint64_t enabled_ns,
                      uint64_t running_ns, uint64_t patience_ns);

static inline void counter_add(struct counter *counter, uint64_t increase, uint64_t enabled_ns,
                               uint64_t running_ns, uint64_t patience_ns)
{
    counter->enabled_ns += enabled_ns;
    counter->running_ns += running_ns;
    counter->wraps += __builtin_add_overflow(counter->total, increase, &counter->total);
    if (running_ns && running_ns == enabled_ns && !counter->owed_ns)
        counter->valid = counter->measured = true;
    else
        counter_scale_in(counter, increase, enabled_ns, running_ns, patience_ns);
}

static inline double counter_real_total(const struct counter *counter)
{
    return counter->wraps * 0x1p64 + (double)counter->total;
}
