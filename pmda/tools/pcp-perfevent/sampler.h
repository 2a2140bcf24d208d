/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Samples of metrics, live or from an archive, as -h, -a, -S, -t and -s ask.
 * A counter is given as its increase a second since the sample before, which in an archive is the
 * one that was logged before. Nothing is interpolated. A wrong option or a source that fails ends
 * the program.
 */
#pragma once

#include "common/table.h"
#include "tools/pcp-perfevent/archive.h"

struct reading {
    const char *instance; /* sanitized; empty for a metric without instances */
    int id;
    bool measured;
    double value;
    double count, earlier_count; /* as they were fetched, or NAN */
    const char *text;            /* of a string, sanitized; or NULL */
};

typedef LIST(struct reading) reading_list;

struct watched {
    pmDesc desc;
    /* One for each instance, in the order of their ids, until the next sample. */
    reading_list readings;

    /* The rest is private. */
    reading_list earlier;
    int64_t time, earlier_time;
};

/* Times are in nanoseconds. */
struct sampler {
    const char *host;     /* sanitized */
    const char *archive;  /* NULL if live */
    int64_t time;         /* of the sample, since the epoch */
    int64_t sought;       /* the time that -S asked the first sample to cover, or else 0 */
    int64_t earlier_time; /* of the sample before, or 0 if that is not known */
    int wanted;           /* how many samples; it may be changed before the first */
    int taken;
    /* With these, an instance that comes in an interval has a rate for it. Each may be NULL. */
    const struct watched *start_time, *coverage;

    /* The rest is private. */
    struct pool *pool, sample_pool, earlier_pool;
    int context;
    LIST(pmID) pmids;
    struct table by_pmid, leading, instances;
    int64_t interval; /* 0 for every sample of an archive */
    int64_t due;      /* live, on the monotonic clock */
    struct time_span logged;
    struct sampling sampling; /* of an archive's sample */
    bool has_counters, leads_with_counter;
};

enum watch_role {
    WATCH_LEADING,  /* an archive has a sample wherever one of these was logged */
    WATCH_COMPANION /* has values only if it was logged along with those */
};

/* Its context becomes the current one. */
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
/* Makes its context the current one again. */
void sampler_use(const struct sampler *sampler);
void sampler_close(struct sampler *sampler);

/* Whether the instance came in the last interval, and so counted from 0. */
bool sampler_saw_begin(const struct sampler *sampler, int id);

/* NULL if the metric, which may itself be NULL, has no such instance in this sample. */
const struct reading *watched_reading(const struct watched *metric, const char *instance);
const struct reading *watched_reading_by_id(const struct watched *metric, int id);
/* As watched_reading(), but NULL too if it has no value. */
const double *watched_value(const struct watched *metric, const char *instance);
