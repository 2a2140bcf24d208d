/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What archives say of a machine, as arrays with a value for each interval between two samples. */
#pragma once

#include <math.h>

#include "common/table.h"
#include "tools/pcp-perfevent/client.h"

enum history_measure {
    MEASURE_BUSY,  /* in CPUs */
    MEASURE_CPUS,  /* that were online */
    MEASURE_STEAL, /* the CPUs' time that the hypervisor gave to others, in percent */
    MEASURE_INSTRUCTIONS,
    MEASURE_CYCLES,
    MEASURE_IPC,
    MEASURE_RELATIVE_CPI, /* of each cgroup to its own median, averaged; the mix has no effect */
    MEASURE_GHZ,
    MEASURE_LLC_MPKI,
    MEASURE_RETIRING,
    MEASURE_BAD_SPECULATION,
    MEASURE_FRONTEND_BOUND,
    MEASURE_BACKEND_BOUND,
    MEASURE_MEMORY_BOUND, /* a part of backend_bound */
    MEASURE_MEMORY,
    MEASURE_POWER,
    MEASURE_IMBALANCE,     /* the share of the memory traffic that the busiest chip has */
    MEASURE_CPU_IMBALANCE, /* the share of the cycles that the busiest NUMA node has */
    MEASURE_CONTEXT_SWITCHES,
    MEASURE_PAGE_FAULTS,
    MEASURE_MAJOR_FAULTS,
    MEASURES
};

struct measure_info {
    const char *key, *label, *unit;
    enum history_measure weight; /* a ratio's divisor, which weights its means; else MEASURES */
};

extern const struct measure_info measures[MEASURES];

struct timeline {
    size_t first; /* the interval of its first value */
    LIST(float) values;
    /* For each interval, its value outside those: 0 if the like rows were measured. May be NULL. */
    const float *outside;
};

/* NAN if it was not measured. */
static inline double timeline_at(const struct timeline *timeline, size_t interval)
{
    if (interval - timeline->first < timeline->values.count)
        return timeline->values.at[interval - timeline->first];
    return timeline->outside ? timeline->outside[interval] : NAN;
}

enum row_measure {
    ROW_BUSY,   /* in CPUs */
    ROW_CYCLES, /* a second, as are the next two */
    ROW_INSTRUCTIONS,
    ROW_LLC_MISSES,
    ROW_MEMORY, /* GB/s */
    ROW_POWER,  /* W */
    ROW_MEASURES
};

struct history_row {
    const char *instance; /* not sanitized */
    const char *name;     /* short and sanitized */
    const char *family;   /* a cgroup's name without its numbers, which its replicas share */
    struct timeline timelines[ROW_MEASURES];
    const struct history_row *parent; /* the nearest cgroup above it that was logged, or NULL */
    bool has_children;
};

enum history_kind {
    HISTORY_CPUS,
    HISTORY_CHIPS, /* or sockets; only these have memory and power */
    HISTORY_NODES,
    HISTORY_CGROUPS, /* without the root */
    HISTORY_PROCESSES,
    HISTORY_KINDS
};

struct history_rows {
    LIST(struct history_row *) list; /* in the natural order of their instances */
    struct table by_instance, by_name;
    enum row_measure load; /* their CPU time, or their cycles if no CPU time was counted */
    int64_t interval;      /* the median, at which they were logged */
    const float *outside[ROW_MEASURES]; /* as in the rows' timelines, for a row that is not here */
};

static inline bool spans_overlap(struct time_span a, struct time_span b)
{
    return a.start < b.end && b.start < a.end;
}

struct gap {
    struct time_span span;
    const char *reason;
};

struct history {
    const char *host;
    struct time_span span, asked;      /* with and without the margin */
    int64_t interval;                  /* the median length of the intervals */
    double cpus;                       /* the most that the machine had */
    bool goes_on;                      /* the archives have more after the span */
    LIST(struct time_span) intervals;  /* in order; those that were not measured are left out */
    struct timeline machine[MEASURES]; /* one that was never measured has no values */
    struct history_rows rows[HISTORY_KINDS];
    LIST(struct gap) gaps;
    LIST(struct time_span) stalls; /* in which samples were missed, though counting went on */
    bool was_multiplexed;          /* some event was, at some time */
};

/*
 * Reads into the invocation's pool what -a, -S and -T ask for, and up to `margin` nanoseconds on
 * each side. Exits if that is unusable.
 */
struct history history_read(struct invocation *invocation, int64_t margin);

/* The first interval that ends after that time; their number if there is none. */
size_t history_interval_at(const struct history *history, int64_t time);

/* The intervals from `first` up to but not including `end`. */
struct range {
    size_t first, end;
};

/* It must not be empty. */
static inline struct time_span history_span(const struct history *history, struct range range)
{
    return (struct time_span){history->intervals.at[range.first].start,
                              history->intervals.at[range.end - 1].end};
}

struct moments {
    double mean, deviation; /* NAN if nothing was measured */
    double weight;          /* of all the values */
    size_t count;           /* of the intervals with a value */
};

/* Over some ranges, weighted by time and, unless that is NULL, by another timeline. */
struct moments history_moments(const struct history *history, const struct timeline *timeline,
                               const struct timeline *weight, const struct range *ranges,
                               size_t range_count);
/* The same for one of the machine's measures, with its own weight. */
struct moments history_machine_moments(const struct history *history, enum history_measure measure,
                                       const struct range *ranges, size_t range_count);
