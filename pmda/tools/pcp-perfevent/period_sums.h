/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds up, for each metric and instance, the intervals in which it was measured. */
#pragma once

#include "config/bundle_path.h"
#include "tools/pcp-perfevent/period.h"
#include "tools/pcp-perfevent/period_formula.h"
#include "tools/pcp-perfevent/period_samples.h"

/* A part of a formula, with the current context's counters. */
struct bound_part {
    const struct period_part *source;
    const struct logged **counters; /* in step with the inputs */
    const struct logged **by_cpu;   /* for totals that need them: the same counters by instance */
    slot_list *cpus;                /* for each summed instance: its own slot, then its CPUs' */
    bool needs_cpus;
};

/* A counter or formula that is wanted. */
struct summed_metric {
    const char *name, *unit;
    const char *text; /* that the formula is from */
    struct period_formula formula;
    bool is_counter;
    bool is_listed;          /* some context had it, or its counters */
    LIST(struct sum *) sums; /* by slot; NULL for the instances of other metrics */
    int64_t summed_until;
    double seconds; /* for which its counters were measured, whichever instances they had */

    /* These last as long as the context. */
    int64_t new_from;              /* earlier archives have given the time before this */
    const struct logged *own;      /* NULL for a ratio that was not logged itself */
    const struct logged *duty;     /* has a value where the agent had all of its counts */
    LIST(struct bound_part) parts; /* none if only its own samples can be used */
    uint32_t event_slot;           /* its instance in perfevent.status.event */
    enum period_method method_of_samples;
    double last_seconds; /* the part of `seconds` that the last sampling added */
};

struct sums {
    struct pool *pool;
    period_filter *wants;
    void *state;
    struct samples samples;
    const struct period_observer *observer; /* may be NULL */
    period_group_list groups;

    LIST(struct summed_metric *) metrics;
    struct table by_name;
    struct problems problems; /* of the bundle files */
    struct bundle_path bundles;
    const struct logged *checksums, *duty_cycles, *online; /* may be NULL */
};

/* period_metrics.c: finds the metrics of the current context, and what each is made of. */
void sums_begin_source(struct sums *sums);
/* For an observer's begin_source(): adds another agent's counter, if the context has it. */
void sums_add_counter(struct sums *sums, const char *name);
/* Ends the sampling that has been read. */
void sums_add_sampling(struct sums *sums);
/* What has been added up for a metric without instances, which then begins again. */
struct period_value sums_take(struct sums *sums, struct summed_metric *metric);
void sums_finish(struct sums *sums, struct period *period);
