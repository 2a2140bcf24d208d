/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The outputs as they are now served: for each instance, which counters add up to its value. */
#pragma once

#include "event/event.h"

/* Keys of instance domains. The state file refers to them, so they must never change. */
#define ALL_CPUS_INDOM "cpus"
#define OWN_INDOM "own:"

enum {
    NO_INSTANCE = -1 /* the id of a machine total's one value */
};

struct instance {
    int id; /* the catalog gives it another if this one has had another name */
    const char *name;
    int cpu;         /* NO_CPU unless the instance is a CPU */
    size_t position; /* among those of its kind */
};

struct sum_term {
    struct counter *counter;
    double factor;
};

/* A value in the two forms that series use. */
struct amount {
    uint64_t whole;
    double real;
};

/* The value of one instance: offset + the sum of its terms. value.h reads it. */
struct instance_value {
    struct sum_term *terms;
    unsigned term_count;
    int instance_id;
    struct amount offset; /* a constant, or what this value's earlier counters had counted */
    double highest;       /* a difference of counters may dip, but a PCP counter must not */
    const struct instance *instance; /* NULL in a machine total */
};

enum measure {
    MEASURE_WHOLE,   /* the sum of the counts */
    MEASURE_REAL,    /* the sum of the counts times their factors */
    MEASURE_ENABLED, /* the sum of time_enabled */
    MEASURE_RUNNING  /* and of time_running */
};

struct series {
    /*
     * In the instances' order. A series over rows takes its numbers from `row_sum`, and these only
     * say which counters are behind them.
     */
    LIST(struct instance_value) values;
    struct row_sum *row_sum; /* NULL unless its instances are rows */
    struct read_list *reads; /* the groups behind them */
    enum measure measure;
    bool by_cpu; /* its instances are CPUs */
    const char *name;
    const struct output *output; /* NULL for the two series of the groups */
    const char *help;
    const char *refusal;      /* why it is not served, or NULL */
    bool refusal_is_anothers; /* it is refused only because another event of its formula is */
    const char *split;        /* says which of its weak groups had to be split, or is NULL */
    const char *indom_key;    /* series with equal keys share instances; NULL for a machine total */
    struct series *total;     /* of a bundle's output or a formula */
    /* A formula's values have no terms: interval.h gives their numbers. */
    struct computation *computation; /* NULL unless it is a formula's, and served */
    struct series *threshold;        /* whether that is crossed, or NULL */
};

static inline bool series_is_total(const struct series *series)
{
    return series->name != series->output->name;
}

struct group_summary {
    const char *pmu, *members;
    unsigned size;
};

struct series_set {
    struct pool pool;
    struct pool value_pool; /* only values and their terms, so that a fetch streams through them */
    LIST(struct series *) outputs;    /* one for each output of the event set */
    LIST(struct series *) aggregates; /* for those of the event set's that are served */
    struct series group_enabled, group_running;
    LIST(struct group_summary) groups; /* in step with those two series' values */
    LIST(struct input *) inputs;       /* of the formulas */
    struct table inputs_by_key;
    bool has_formulas;
    size_t served[OUTPUT_KINDS];
    size_t constant_values; /* of hwcounters, with no counter */
    size_t shared_values;   /* of hwcounters, whose counter an earlier one has too */
    struct problems problems;
};

void series_free(struct series_set *set);
/* Visits the series that count up: the outputs', their totals, and the two of the groups. */
void series_each(struct series_set *set, void (*visit)(void *state, struct series *series),
                 void *state);
/* For a later stage that cannot serve an output or an aggregate. The reason is copied. */
void series_refuse(struct series_set *set, struct series *series, const char *reason);

/* The first id from `wanted` on that is not yet `taken`, which it is afterwards. */
int instance_id(struct pool *pool, struct table *taken, uint64_t wanted);
