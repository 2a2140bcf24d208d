/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where one client's intervals begin: at its last fetch of each metric. */
#pragma once

#include "collector/interval.h"
#include "metrics/pcp.h"

struct baselines {
    struct pool pool;
    struct table by_pmid;
    LIST(struct baseline *) list;
    /*
     * A scrape or a pminfo takes several fetches, and asks for each metric once. All of them get
     * the interval of the first. `to` is NULL unless such a scrape may be going on.
     */
    struct {
        struct snapshot *from, *to;
        uint64_t fetched_at;
        bool begins; /* with the fetch that is being answered */
    } scrape;
};

/* NULL if there is none. */
const struct snapshot *baselines_find(const struct baselines *baselines, pmID pmid);
/* With NULL, the metric then has none. */
void baselines_set(struct baselines *baselines, struct collector *collector, pmID pmid,
                   struct snapshot *snapshot);
/* Holds the two snapshots, which may be NULL, in place of the last scrape's. */
void baselines_set_scrape(struct baselines *baselines, struct collector *collector,
                          struct snapshot *from, struct snapshot *to);
void baselines_free(struct baselines *baselines, struct collector *collector);
