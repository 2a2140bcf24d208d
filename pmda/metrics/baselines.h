/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where one client's intervals begin: at its last fetch of each metric. */
#pragma once

#include "collector/interval.h"
#include "metrics/pcp.h"

struct baselines {
    struct pool pool;
    struct table by_pmid;
    LIST(struct baseline *) list;
};

/* NULL if there is none. */
const struct snapshot *baselines_find(const struct baselines *baselines, pmID pmid);
/* With NULL, the metric then has none. */
void baselines_set(struct baselines *baselines, struct collector *collector, pmID pmid,
                   struct snapshot *snapshot);
void baselines_free(struct baselines *baselines, struct collector *collector);
