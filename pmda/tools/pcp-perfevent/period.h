/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The values of a period, from archives or live, as -a, -h, -S, -T and -t ask. The period is made
 * of the intervals between samples that lie wholly within it, so nothing is interpolated. An
 * interval is left out if it takes in a restart, a pause, hotplug or a gap in the logging.
 */
#pragma once

#include "tools/pcp-perfevent/client.h"

enum period_method {
    METHOD_EXACT,    /* a counter's rate, or a formula over its counters' increases */
    METHOD_ESTIMATE, /* likewise, but the counters were multiplexed */
    METHOD_PARTIAL,  /* likewise, but some of a cgroup's or process's work is missing */
    METHOD_MEAN,     /* of a formula's samples, weighted by their intervals */
    METHOD_UNCHECKED /* likewise, from a release that served some such formulas wrongly */
};

struct period_value {
    const char *metric;   /* its whole name */
    const char *instance; /* not sanitized; empty for a metric without instances */
    const char *unit;     /* of the value; may be empty */
    double value;         /* NAN if nothing was measured, or if the formula divides by zero */
    double count;         /* a counter's increase; NAN for a formula, or if it is not known */
    double seconds;       /* that were measured */
    enum period_method method;
};

struct period {
    const char *host;
    struct time_span span;
    struct time_span asked;           /* the span without an observer's margin */
    LIST(struct period_value) values; /* by metric, and then by instance */
    bool may_hide_pauses;             /* an archive lacks the metrics that show them */
};

/*
 * Is asked about each counter and formula that is there, and about each ratio that a bundle's
 * counters can give. It may be asked about a name more than once.
 */
typedef bool period_filter(void *state, const char *metric);

/* The result is in the invocation's pool. Exits if the source or an option is unusable. */
struct period period_read(struct invocation *invocation, period_filter *wants, void *state);

struct sums;

/* For a caller that wants each interval. Both get the filter's state through the sums. */
struct period_observer {
    int64_t margin; /* so much more is read on each side of the period, where there is more */
    void (*begin_source)(struct sums *sums);
    /* `was_paused` says that the interval before this one turned out to have a pause in it. */
    void (*end_sampling)(struct sums *sums, bool was_paused);
};

struct period period_observe(struct invocation *invocation, period_filter *wants,
                             const struct period_observer *observer, void *state);
