/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Samples of metrics, live or from an archive, as -h, -a, -S, -T, -t and -s ask.
 * A counter is given as its increase a second since the sample before, which in an archive is the
 * one that was logged before. Where -T or -t takes in several logged intervals, the sample is that
 * period, as period.h adds it up. Nothing is interpolated. A wrong option or a source that fails
 * ends the program.
 */
#pragma once

#include "common/table.h"
#include "tools/pcp-perfevent/archive.h"
#include "tools/pcp-perfevent/period.h"

/* In a period, a metric that is neither a counter nor a formula has its last value. */
struct reading {
    const char *instance; /* sanitized; empty for a metric without instances */
    int id;
    bool measured;
    double value;
    double count, earlier_count; /* as they were fetched, or NAN */
    const char *text;            /* of a string, sanitized; or NULL */

    /* Only in a period. */
    double least; /* of a metric that is neither a counter nor a formula */
    enum period_method method;
    size_t members; /* that are behind a group's value */
};

typedef LIST(struct reading) reading_list;

struct watched {
    const char *name;
    pmDesc desc;
    /* One for each instance, in the order of their ids, until the next sample. */
    reading_list readings;

    /* The rest is private. */
    bool is_leading;
    reading_list earlier;
    int64_t time, earlier_time;
};

/* Times are in nanoseconds. */
struct sampler {
    const char *host;     /* sanitized */
    const char *archive;  /* NULL if live */
    int64_t time;         /* of the sample, since the epoch */
    int64_t earlier_time; /* of the sample before or the period's start, or 0 if it is not known */
    bool is_period;
    const char *caveat; /* how the sample differs from what was asked for, or NULL */
    int taken;

    /* These may be set before the first sample. */
    int wanted; /* how many samples */
    /* With these, an instance that comes in an interval has a rate for it. Each may be NULL. */
    const struct watched *start_time, *coverage;
    const struct watched *formula_interval; /* how far back a sample reaches, or NULL */
    period_group_list groups;               /* with any, each sample is a period */

    /* The rest is private. */
    const struct invocation *invocation;
    struct pool *pool, sample_pool, earlier_pool, member_pool;
    int context;                         /* if live */
    struct archive_list archives;        /* if not */
    const struct archive_member *member; /* whose PMIDs the tables have, or NULL */
    LIST(struct watched *) metrics;
    LIST(pmID) pmids;
    struct table by_pmid, by_name, leading, instances;
    int64_t interval;       /* 0 for every sample of an archive */
    int64_t due;            /* live, on the monotonic clock */
    struct time_span asked; /* of an archive: 0 without -S and -T, and INT64_MAX without -T */
    struct time_span logged;
    struct sampling sampling; /* of an archive's sample, or the last of its period */
    double seconds;           /* that were measured in a period */
    bool has_counters, leads_with_counter;
    bool has_live_period; /* -T has asked for one */
};

enum watch_role {
    WATCH_LEADING,  /* an archive has a sample wherever one of these was logged */
    WATCH_FOLLOWING /* has values only if it was logged along with those */
};

/* Its context becomes the current one. The invocation must last as long as the sampler. */
void sampler_open(struct sampler *sampler, struct invocation *invocation);
/* Call it before the first sample. NULL if the source has no such metric. */
const struct watched *sampler_watch(struct sampler *sampler, const char *name,
                                    enum watch_role role);
/* Waits for the next sample, or finds it. False after the last; there is always a first. */
bool sampler_next(struct sampler *sampler);
/* When the next live sample is due, on the monotonic clock. The first call begins its interval. */
uint64_t sampler_due(struct sampler *sampler);
/* In an archive, these go to the adjacent sample, or to that of another sampler. False if none. */
bool sampler_step(struct sampler *sampler, bool forward);
bool sampler_align(struct sampler *sampler, const struct sampler *other);
void sampler_close(struct sampler *sampler);

/* Makes the sampler's context the current one again. */
static inline void sampler_use(const struct sampler *sampler)
{
    pmUseContext(sampler->archive ? sampler->archives.context : sampler->context);
}

/* How long the sample was measured for; NAN if that is not known. */
double sampler_seconds(const struct sampler *sampler);
/* Whether the instance came in the last interval, and so counted from 0. */
bool sampler_saw_begin(const struct sampler *sampler, int id);

/* NULL if the metric, which may itself be NULL, has no such instance in this sample. */
const struct reading *watched_reading(const struct watched *metric, const char *instance);
const struct reading *watched_reading_by_id(const struct watched *metric, int id);
/* As watched_reading(), but NULL too if it has no value. */
const double *watched_value(const struct watched *metric, const char *instance);
