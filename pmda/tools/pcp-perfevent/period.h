/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The values of a period, from archives or live, as -a, -h, -S, -T and -t ask. The period is made
 * of the intervals between samples that lie wholly within it, so nothing is interpolated. An
 * interval is left out if it takes in a restart, a pause, hotplug or a gap in the logging.
 */
#pragma once

#include "common/table.h"
#include "tools/pcp-perfevent/archive_list.h"

#define PERIOD_ENDS_TOO_SOON "-T is not after the start; give a later time, such as +10min"

enum period_method {
    METHOD_EXACT,    /* a counter's rate, or a formula over its counters' increases */
    METHOD_ESTIMATE, /* likewise, but the counters were multiplexed */
    METHOD_PARTIAL,  /* likewise, but some of a cgroup's or process's work is missing */
    METHOD_MEAN,     /* of a formula's samples, weighted by their intervals */
    METHOD_UNCHECKED /* likewise, from a release that served some such formulas wrongly */
};

const char *period_method_name(enum period_method method);

struct period_value {
    const char *metric;   /* its whole name */
    const char *instance; /* not sanitized; empty for a metric without instances */
    const char *unit;     /* of the value; may be empty */
    double value;         /* NAN if nothing was measured, or if the formula divides by zero */
    double count;         /* a counter's increase; NAN for a formula, or if it is not known */
    double seconds;       /* that were measured */
    enum period_method method;
    int id;                /* that the instance last had, or PM_IN_NULL */
    double metric_seconds; /* for which a counter was measured, whichever instances it then had */
    size_t members;        /* that are behind a group's value */
};

struct period {
    const char *host;
    struct time_span span;
    struct time_span asked;           /* the span without an observer's margin */
    LIST(struct period_value) values; /* by metric, and then by instance */
    bool may_hide_pauses;             /* an archive lacks the metrics that show them */
    bool was_interrupted;             /* live, by a signal */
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

/* Instances, such as some CPUs, over whose counts together each formula gets one more value. */
struct period_group {
    const char *name;     /* that value's instance */
    struct table members; /* a set of names */
};

typedef LIST(struct period_group) period_group_list;

struct period_request {
    period_filter *wants;
    void *state;
    const struct period_observer *observer; /* may be NULL */
    /* In place of -S and -T, or NULL. Live, its length is taken, from the current context. */
    const struct time_span *span;
    period_group_list groups;
    struct archive_list *archives; /* those of -a, if the caller has read the list; else NULL */
};

struct period period_request(struct invocation *invocation, const struct period_request *request);

/* Chooses the time zone, and gives the nanoseconds that -T asks of a live source, or 0. */
int64_t period_live_length(const struct invocation *invocation);
/* Whether a metric of this name is a formula's value. */
bool period_is_formula(const char *metric);
