/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The running total of one member on one CPU, for one target. It outlives its groups. */
#pragma once

#include "common/clock.h"
#include "plan/plan.h"

struct counter_key {
    struct member_key member;
    int64_t instance_cpu;
    uint64_t target_id;
};

/* Whether a total may be served, and if not, why. */
enum total_state {
    TOTAL_NONE,      /* the event has not run yet */
    TOTAL_CURRENT,   /* the only state in which it is served */
    TOTAL_STALLED,   /* the event has been enabled for too long without running */
    TOTAL_UNTRUSTED, /* the last reading was impossible, or had no baseline */
    TOTAL_UNMOVED,   /* the event may not be measured at all, and does not advance */
    TOTAL_UNREAD,    /* its group could not be read or opened */
};

/* The increase in a group's two times between two reads. */
struct interval {
    uint64_t enabled_ns, running_ns;
};

/* What rotation leads one to expect of a group. */
struct rotation {
    uint64_t stall_limit_ns;   /* a longer stall is not just the wait for its turn */
    unsigned competing_groups; /* itself included */
};

/* An event that has run for this long without advancing is called dead. */
#define DEAD_NS (100 * MILLISECOND)
/* The same for one that has advanced before, if its kind advances with any work at all. */
#define STOPPED_NS SECOND

/* Shared by counters that are all dead or all alive, such as those of one event on each CPU. */
struct evidence {
    bool has_advanced;
    bool has_stopped; /* what it counted before no longer shows that it is alive */
};

/* Counted since the missed time began, and kept out of the total until it can estimate that. */
struct short_sample {
    uint64_t count, running_ns;
};

/* What a fetch seldom needs of a counter. It lives in the pool of the plan that wants it. */
struct counter_details {
    struct counter_key key;
    const char *name;
    struct evidence *evidence; /* if its event may be dead */
    struct short_sample sample;
    uint64_t last_read_at; /* in the group that it is leaving for another; else 0 */
    int error;             /* errno from the last attempt to open it */
    unsigned retry_serial; /* the monitor's, at that attempt */
    unsigned plan_serial;  /* of the last plan that wanted it */
};

/* It is no larger than a cache line, so that a group's counters are read as one stream. */
struct counter {
    uint64_t total; /* scaled for multiplexing */
    uint64_t enabled_ns, running_ns;
    uint64_t missed_ns; /* enabled time without running, for which the total is not yet scaled */
    union {
        struct {
            struct group *group;             /* NULL while it is not open */
            struct counter_details *details; /* NULL once no plan wants it */
        };
        struct short_sample cell_sample; /* a row's cell has neither of those */
    };
    float fraction; /* what scaling left over, below one count */
    uint16_t wraps; /* RAPL's unit is so small that a total passes 64 bits within a year */
    uint8_t state;  /* enum total_state */
    bool has_run : 1;
    bool has_sample : 1;
    bool is_cell : 1;
    bool needs_evidence : 1; /* its event may be dead, and has not been seen to advance */
};

/* `count` is any part of what the counter's event has counted. */
static inline void counter_note_evidence(struct counter *counter, uint64_t count)
{
    if (!counter->needs_evidence)
        return;
    if (count && !counter->details->evidence->has_stopped)
        counter->details->evidence->has_advanced = true;
    counter->needs_evidence = !counter->details->evidence->has_advanced;
}

/* As counter_note_evidence(), for a count that is known to be recent. */
static inline void counter_note_increase(struct counter *counter, uint64_t increase)
{
    if (counter->needs_evidence && increase)
        counter->details->evidence->has_stopped = false;
    counter_note_evidence(counter, increase);
}

/* Whether its standstill may be false. One that has not run, as an idle cgroup's, is truly 0. */
static inline bool counter_may_be_dead(const struct counter *counter)
{
    return counter->needs_evidence && counter->running_ns &&
           !counter->details->evidence->has_advanced;
}

/* The enabled time that its total does not cover yet. */
static inline uint64_t counter_uncovered_ns(const struct counter *counter)
{
    if (!counter->has_sample)
        return counter->missed_ns;
    if (counter->is_cell)
        return counter->missed_ns + counter->cell_sample.running_ns;
    return counter->missed_ns + (counter->details ? counter->details->sample.running_ns : 0);
}

static inline void counter_raise(struct counter *counter, uint64_t increase)
{
    counter->wraps += __builtin_add_overflow(counter->total, increase, &counter->total);
}

/* The part of counter_add() for an event that did not run all the time. */
void counter_scale(struct counter *counter, uint64_t increase, struct interval interval,
                   const struct rotation *rotation);
/* Adds time in which the event ran, but for which no count can be trusted. */
void counter_miss(struct counter *counter, uint64_t enabled_ns);
/* Estimates the missed time now, from all that went before, rather than from what follows. */
void counter_settle(struct counter *counter);

/*
 * Adds an increase, scaled up for the time in which the event was enabled but not running. If it
 * has run too briefly to go by, the increase waits for later ones. Meanwhile the total stands
 * still, and stays current for no more than the stall limit.
 */
static inline void counter_add(struct counter *counter, uint64_t increase, struct interval interval,
                               const struct rotation *rotation)
{
    counter->enabled_ns += interval.enabled_ns;
    counter->running_ns += interval.running_ns;
    if (interval.running_ns && interval.running_ns == interval.enabled_ns && !counter->missed_ns) {
        counter_raise(counter, increase);
        counter->state = TOTAL_CURRENT;
        counter->has_run = true;
    } else {
        counter_scale(counter, increase, interval, rotation);
    }
}

static inline double counter_real_total(const struct counter *counter)
{
    return counter->wraps * 0x1p64 + (double)counter->total;
}
