/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The metrics and instance domains being served. Rebuilt when the collector's revision changes. */
#pragma once

#include "collector/collector.h"
#include "metrics/ids.h"
#include "metrics/pcp.h"

#define ROOT "perfevent"

enum indom_kind {
    INDOM_NONE,
    INDOM_CPUS,
    INDOM_UNITS,   /* sockets, chips or boxes, as a bundle or a formula names them */
    INDOM_CGROUPS, /* these three are in the order of enum target_kind */
    INDOM_PROCESSES,
    INDOM_TASKS,
    INDOM_GROUPS,
    INDOM_EVENTS,
    INDOM_PROBLEMS,
    INDOM_NAMES, /* the cgroups that have an alias, under the same ids */
    INDOM_KINDS
};

static inline enum indom_kind indom_kind_of_rows(enum target_kind kind)
{
    return (enum indom_kind)(INDOM_CGROUPS + kind - TARGET_CGROUP);
}

enum row_access {
    ACCESS_ALL_ROWS,
    ACCESS_OWN_ROWS,
    ACCESS_NO_THREADS, /* they are there for another client */
    ACCESS_NO_ROWS,
    ACCESS_DENIED /* the same, with an error */
};

/* Which instances of an indom a client's profile asks for. */
struct selection {
    bool all;
    bool listed_are_wanted;
    uint8_t access; /* enum row_access; see access.h */
    uint32_t owner;
    const pmInDomProfile *list; /* NULL if it is all or none */
};

struct indom {
    pmInDom id;
    enum indom_kind kind;
    unsigned profile_serial; /* of the profile that the selection is from */
    struct selection selection;
    enum target_kind target; /* of those rows */
    const struct rows *rows; /* if its instances come and go, and the next two are then empty */
    LIST(const struct instance *) instances;
    struct table instance_ids;
    LIST(uint32_t) metrics; /* the catalog's index of each that has this indom */
};

/* What a metric takes from its series. */
enum value_kind {
    VALUE_COUNT,
    VALUE_DUTY_CYCLE,
    VALUE_WEIGHTED,
    VALUE_WEIGHTED_ROUNDED, /* stock's RAPL names, which are whole millijoules */
    VALUE_TIME_ENABLED,
    VALUE_TIME_RUNNING,
    VALUE_BUILTIN, /* nothing: a function of the builtin metric gives the values */
    /* These are taken over a client's interval. */
    VALUE_FORMULA,
    VALUE_THRESHOLD,
    VALUE_LEAST_DUTY_CYCLE,
    VALUE_INTERVAL
};

struct metric {
    pmDesc desc;
    enum value_kind kind;

    struct series *series;                /* NULL for VALUE_BUILTIN */
    struct indom *indom;                  /* NULL for a single value */
    const struct builtin_metric *builtin; /* NULL for a metric that comes from the config */
    const char *name;
    const struct metric *formula; /* the value that it is or is about; NULL unless of a formula */
};

static inline bool value_kind_is_a_sum(enum value_kind kind)
{
    return kind < VALUE_BUILTIN;
}

static inline bool value_kind_has_interval(enum value_kind kind)
{
    return kind >= VALUE_FORMULA;
}

/*
 * What a fetch needs of a metric. Fetches find the cache cold, so this is kept small, and apart
 * from the names and descriptors.
 */
struct metric_values {
    pmValueSet *set;         /* refilled at each fetch; see value_set.h */
    struct read_list *reads; /* NULL for VALUE_BUILTIN */
    union {
        struct instance_value *at; /* the series' values */
        const int *instance_ids;   /* of a formula's, which have nothing else that a fetch needs */
        size_t text_size;          /* of a builtin metric's strings, at its last fetch */
    };
    unsigned count; /* how many instances it has, or for rows how many it has room for */
    uint8_t kind;   /* enum value_kind */
    bool has_rows;
    bool is_guarded; /* see hold.h */
};

struct pmid_entry {
    pmID pmid; /* 0 if the entry is free */
    uint32_t index;
};

struct catalog {
    struct pool pool;
    LIST(struct metric) metrics;  /* in the order of their names */
    struct metric_values *values; /* in step with them */
    struct pmid_entry *by_pmid;   /* open addressing, from the PMID's low bits */
    size_t pmid_mask;
    uint64_t *requested; /* a bit for each metric that the last fetch asked for */
    struct table indoms;
    LIST(struct indom *) indom_list;
    struct indom *builtin_indoms[INDOM_KINDS];
    uint64_t signature;       /* of the names and descriptors */
    bool has_private_metrics; /* see hold.h */
    const char *online_cpus;
    struct problems problems;
};

struct removed_instances;

/* What has been given out so far, which a new catalog must not contradict. */
struct numbering {
    int pcp_domain;
    struct ids *ids;
    const struct catalog *previous;                    /* NULL for the first */
    const struct removed_instances *removed_instances; /* used only if there is a previous one */
};

struct catalog *catalog_build(const struct collector *collector, struct numbering numbering);
/* Readies it for fetches. Problems are instances, so none may be added afterwards. */
void catalog_finish(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/* In bytes, for a bit for each metric. */
static inline size_t catalog_bitmap_size(const struct catalog *catalog)
{
    return (catalog->metrics.count / 64 + 1) * sizeof(uint64_t);
}

/* PMIDs are hashes, and at least half the entries are free, so a search is short. */
static inline struct pmid_entry *catalog_pmid_entry(const struct catalog *catalog, pmID pmid)
{
    size_t at = pmid & catalog->pmid_mask;

    while (catalog->by_pmid[at].pmid != pmid && catalog->by_pmid[at].pmid)
        at = (at + 1) & catalog->pmid_mask;
    return &catalog->by_pmid[at];
}

/* NULL if there is none. */
static inline struct metric *catalog_metric(const struct catalog *catalog, pmID pmid)
{
    const struct pmid_entry *entry = catalog_pmid_entry(catalog, pmid);

    return entry->pmid ? &catalog->metrics.at[entry->index] : NULL;
}

static inline struct indom *catalog_indom(const struct catalog *catalog, pmInDom id)
{
    return table_get(&catalog->indoms, &id, sizeof(id));
}

/* NULL if there is none. */
static inline const struct instance *catalog_instance(const struct catalog *catalog, pmInDom indom,
                                                      int id)
{
    const struct indom *found = catalog_indom(catalog, indom);

    return found ? table_get(&found->instance_ids, &id, sizeof(id)) : NULL;
}

/* names.c: what pmdaTreePMID(), pmdaTreeName() and pmdaTreeChildren() would give. */
int catalog_pmid(const struct catalog *catalog, const char *name, pmID *pmid);
int metric_names(const char *name, char ***names);
int catalog_children(const struct catalog *catalog, const char *name, bool traverse, char ***names,
                     int **kinds);
