/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The outputs as they are now served: for each instance, which counters add up to its value. */
#pragma once

#include "monitor/monitor.h"

/* Keys of instance domains. Saved identities refer to them, so they must never change. */
#define ALL_CPUS_INDOM "cpus"
#define CGROUPS_INDOM "cgroups"
#define OWN_INDOM "own:"

struct instance {
    int id;
    const char *name;
    int cpu;      /* NO_CPU unless the instance is a CPU */
    size_t order; /* among those of its kind */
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

struct instance_value {
    const struct instance *instance; /* NULL in a machine total */
    struct sum_term *terms;
    size_t term_count;
    struct amount offset; /* a constant, or what earlier counters of this cell had counted */
    double highest;       /* a difference of counters may dip, but a counter must not */
};

enum measure {
    MEASURE_WHOLE,
    MEASURE_REAL,
    MEASURE_ENABLED,
    MEASURE_RUNNING
};

struct series {
    const char *name;
    const struct output *output; /* NULL for the two series of the groups */
    const char *help;
    const char *refusal; /* why it is not served, or NULL */
    enum measure measure;
    const char *indom_key; /* series with equal keys share instances; NULL for a machine total */
    bool by_cpu;           /* its instances are CPUs */
    LIST(struct instance_value) values; /* in the instances' order */
    struct series *total;               /* of a bundle's output */
};

struct group_summary {
    const char *pmu, *members;
    unsigned size;
};

struct series_set {
    struct pool pool;
    LIST(struct series *) outputs; /* one for each output of the event set */
    struct series group_enabled, group_running;
    LIST(struct group_summary) groups; /* in step with those two series' cells */
    size_t served[OUTPUT_KINDS];
    size_t constants, shared; /* hwcounter cells with no counter, or none of their own */
    struct problems problems;
};

struct series_sources {
    const struct machine *machine;

    const struct event_set *events;
    const struct cgroups *cgroups;
    const struct plan *plan;
    const struct monitor *monitor;
    size_t descriptor_limit, descriptors_needed;
};

struct series_set *series_build(const struct series_sources *sources);
void series_free(struct series_set *set);

/* An id that follows a name, made unique among those already `taken`. */
int instance_id(struct pool *pool, struct table *taken, uint64_t wish);
