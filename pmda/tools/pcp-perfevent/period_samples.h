/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The last two samples of some metrics of the current context, and whether the agent was measuring
 * in between. A sampling is the records that pmlogger wrote for one time; they are numbered from 1.
 */
#pragma once

#include <math.h>

#include "common/table.h"
#include "tools/pcp-perfevent/client.h"

enum {
    ID_CACHE_SIZE = 1 << 14
};

struct logged_value {
    double number; /* a counter's increase, or else the value; NAN if it is not known */
    pmAtomValue raw, earlier_raw;
    unsigned sampling; /* that it is from */
    int instance_id;
    bool is_new;     /* the metric's sample before had no value for it */
    bool is_partial; /* some work of a cgroup or process is missing from the increases */
};

/* Each instance's name has a slot, which is the same in every metric and every archive. */
typedef LIST(uint32_t) slot_list;

struct logged {
    pmDesc desc;
    bool is_of_cgroups, is_of_processes;
    const struct logged *start_time, *coverage; /* of a counter's cgroups or processes, or NULL */
    const struct logged *end_time;              /* of its cgroups, or NULL */
    slot_list dropped; /* the cgroups that its last sample lacks, though they may still run */
    LIST(struct logged_value) values; /* by slot */
    slot_list slots;                  /* that have a value in its last sample */
    double sum; /* of those numbers; NAN unless both samples have the same slots */
    unsigned sampling, earlier_sampling;
    int64_t time, earlier_time;
    const char *text; /* its last value, if that is a string */
    text_list texts;  /* likewise, by slot */
};

struct instance_slot {
    pmInDom indom;
    int id;
    uint32_t slot;
};

struct samples {
    struct pool *names_pool;
    text_list names; /* by slot */
    struct table slots_by_name;
    LIST(int) ids;           /* by slot: the instance's last id, or PM_IN_NULL */
    unsigned sampling;       /* that is being read */
    unsigned measured_since; /* the first sampling at which an unbroken interval can begin */
    unsigned marked_at;      /* the first sampling after the last mark */
    int64_t sampling_time;   /* of its first record; 0 while it has none */

    /* These last as long as the context. */
    struct pool pool, id_pool;
    LIST(pmID) pmids;
    struct table by_pmid, slots_by_id;
    struct instance_slot *id_cache;
    const struct logged *active, *interval, *never_still; /* they show pauses, and may be NULL */
    const struct logged *reloads, *archive_name;          /* they show other breaks; likewise */
};

/* Forgets the last context's metrics. `names` are those of the new one. */
void samples_begin_source(struct samples *samples, const text_list *names);
/* NULL if the context has no such metric. */
const struct logged *samples_watch(struct samples *samples, const char *name);
/* The same for the first of the names that a shell pattern matches. */
const struct logged *samples_watch_first(struct samples *samples, const text_list *names,
                                         const char *pattern);
uint32_t samples_slot(struct samples *samples, const char *instance);

/* Whether the record is not a part of the sampling that is being read. */
bool samples_would_end(const struct samples *samples, const pmResult *record);
void samples_take(struct samples *samples, const pmResult *record);
/* As for a <mark> record: nothing is known of the time since the last sampling. */
void samples_mark(struct samples *samples);
/* For a whole sampling: gives new cgroups and processes their increases; finds partial ones. */
void samples_settle_rows(struct samples *samples);
/* Looks for a pause in this sampling. True if it also began in the interval before this one. */
bool samples_find_pause(struct samples *samples);
void samples_end_sampling(struct samples *samples);
void samples_free(struct samples *samples);

/* Whether the metric, which may be NULL, was logged in this sampling. */
static inline bool samples_have(const struct samples *samples, const struct logged *metric)
{
    return metric && metric->sampling == samples->sampling;
}

/* The length of the metric's interval that ends at this sampling; 0 unless it was measured. */
static inline double samples_seconds(const struct samples *samples, const struct logged *metric)
{
    if (metric->sampling != samples->sampling || metric->earlier_sampling < samples->measured_since)
        return 0;
    return (double)(metric->time - metric->earlier_time) / 1e9;
}

/* In the metric's last sample. */
static inline double logged_number(const struct logged *metric, uint32_t slot)
{
    if (slot >= metric->values.count || metric->values.at[slot].sampling != metric->sampling)
        return NAN;
    return metric->values.at[slot].number;
}

/* The last value that a slot of a string has had, or NULL. */
static inline const char *logged_text(const struct logged *metric, uint32_t slot)
{
    return slot < metric->texts.count ? metric->texts.at[slot] : NULL;
}
