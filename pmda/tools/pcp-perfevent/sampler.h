/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Samples of numeric metrics, live or from an archive, as -h, -a, -S, -t and -s ask.
 * Nothing is interpolated. A wrong option or a source that fails ends the program.
 */
#pragma once

#include "common/table.h"
#include "metrics/pcp.h"
#include "tools/pcp-perfevent/commands.h"

struct reading {
    const char *instance; /* sanitized; empty for a metric without instances */
    bool measured;
    double value;
};

struct watched {
    pmDesc desc;
    /* One for each instance, in the order of their ids, until the next sample. */
    LIST(struct reading) readings;
};

/* Times are in nanoseconds. */
struct sampler {
    const char *host;    /* sanitized */
    const char *archive; /* NULL if live */
    int64_t time;        /* of the sample, since the epoch */
    int64_t sought;      /* the time that -S asked the first sample to cover, or else 0 */

    /* The rest is private. */
    struct pool *pool, sample_pool;
    int context;
    LIST(pmID) pmids;
    struct table by_pmid, leading, instances;
    int64_t interval; /* 0 for every sample of an archive */
    int64_t due;      /* live, on the monotonic clock */
    int64_t archive_start, archive_end;
    int wanted, taken;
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
void sampler_close(struct sampler *sampler);

/* NULL if the metric, which may itself be NULL, has no such instance in this sample. */
const struct reading *watched_reading(const struct watched *metric, const char *instance);
/* The same, but NULL too if it has no value. */
const double *watched_value(const struct watched *metric, const char *instance);
/* The date and time, in the zone that pcp(1) was asked for or else the local one. */
const char *sampler_format_time(struct pool *pool, int64_t time);
