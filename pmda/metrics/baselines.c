/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/baselines.h"

struct baseline {
    pmID pmid;
    struct snapshot *snapshot;
};

const struct snapshot *baselines_find(const struct baselines *baselines, pmID pmid)
{
    const struct baseline *baseline = table_get(&baselines->by_pmid, &pmid, sizeof(pmid));

    return baseline ? baseline->snapshot : NULL;
}

void baselines_set(struct baselines *baselines, struct collector *collector, pmID pmid,
                   struct snapshot *snapshot)
{
    struct baseline *baseline = table_get(&baselines->by_pmid, &pmid, sizeof(pmid));

    if (!baseline && !snapshot)
        return;
    if (!baseline) {
        baseline = pool_new(&baselines->pool, struct baseline);
        baseline->pmid = pmid;
        table_put(&baselines->pool, &baselines->by_pmid, &baseline->pmid, sizeof(pmid), baseline);
        list_add(&baselines->pool, &baselines->list, baseline);
    }
    snapshot_hold(snapshot);
    snapshot_release(collector, baseline->snapshot);
    baseline->snapshot = snapshot;
}

void baselines_set_scrape(struct baselines *baselines, struct collector *collector,
                          struct snapshot *from, struct snapshot *to)
{
    snapshot_hold(from);
    snapshot_hold(to);
    snapshot_release(collector, baselines->scrape.from);
    snapshot_release(collector, baselines->scrape.to);
    baselines->scrape.from = from;
    baselines->scrape.to = to;
}

void baselines_free(struct baselines *baselines, struct collector *collector)
{
    baselines_set_scrape(baselines, collector, NULL, NULL);
    list_each (baseline, &baselines->list)
        snapshot_release(collector, (*baseline)->snapshot);
    pool_free(&baselines->pool);
    *baselines = (struct baselines){0};
}
