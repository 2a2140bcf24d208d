/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The metrics and instance domains that are being served. Rebuilt when the collector's change. */
#pragma once

#include "collector/collector.h"
#include "metrics/ids.h"
#include "metrics/pcp.h"

#define ROOT "perfevent"

enum indom_kind {
    INDOM_NONE,
    INDOM_CPUS,
    INDOM_UNITS,
    INDOM_CGROUPS,
    INDOM_GROUPS,
    INDOM_EVENTS,
    INDOM_PROBLEMS,
    INDOM_KINDS
};

struct indom {
    pmInDom id;
    enum indom_kind kind;
    LIST(const struct instance *) instances;
    struct table ids;
    /* What the client's profile says of it, looked up once for each profile. */
    unsigned profile_serial;
    const pmInDomProfile *profile;
};

/* Where a metric's values come from. */
enum feed {
    FEED_WHOLE,
    FEED_ROUNDED,
    FEED_REAL,
    FEED_DUTY,
    FEED_TIME,
    FEED_BUILTIN
};

struct metric {
    pmDesc desc;
    enum feed feed;
    struct series *series;                /* unless the feed is fixed */
    const struct builtin_metric *builtin; /* NULL for a metric that comes from the config */
    struct indom *indom;                  /* NULL for a single value */
    struct metric *next;                  /* in its bucket */
    const char *name;
};

struct catalog {
    struct pool pool;
    LIST(struct metric *) metrics; /* in the order of their names */
    struct metric **buckets;       /* by the low bits of the PMID */
    size_t bucket_mask;
    struct table indoms;
    struct indom *builtin_indoms[INDOM_KINDS];
    uint64_t signature; /* of the names and descriptors */
    struct problems problems;
};

struct catalog *catalog_build(const struct collector *collector, struct ids *ids, int pcp_domain);
/* Gives the problems, once they are all in, their instances. */
void catalog_list_problems(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* PMIDs are hashes and buckets outnumber them, so the chains are short. */
static inline struct metric *catalog_metric(const struct catalog *catalog, pmID pmid)
{
    struct metric *metric = catalog->buckets[pmid & catalog->bucket_mask];

    while (metric && metric->desc.pmid != pmid)
        metric = metric->next;
    return metric;
}

struct indom *catalog_indom(const struct catalog *catalog, pmInDom indom);

/* names.c: the namespace callbacks' work, with their conventions for results. */
int catalog_pmid(const struct catalog *catalog, const char *name, pmID *pmid);
int catalog_name(const struct catalog *catalog, pmID pmid, char ***names);
int catalog_children(const struct catalog *catalog, const char *name, bool traverse, char ***names,
                     int **kinds);
