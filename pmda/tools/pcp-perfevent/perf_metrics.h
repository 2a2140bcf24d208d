/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `perf stat -M`: which metrics the installed perf has, and what it prints for them. */
#pragma once

#include "machine/pmu.h"
#include "tools/pcp-perfevent/perf.h"

struct perf_abilities {
    const char *metrics; /* their names, with a blank on either side of each */
    bool can_omit_thresholds;
    bool excludes_guests; /* unless a modifier says otherwise */
};

struct perf_value {
    const char *name; /* with _N for a chip or core */
    bool is_cut_short;
    const char *text;
    double number;   /* NAN if it has none */
    double rounding; /* how far that may be from what perf computed */
};

struct perf_report {
    LIST(struct perf_value) values;
    bool multiplexed;
    bool lacks_count; /* of some event, which perf may have taken for 0 */
};

struct perf_abilities perf_metrics_probe(struct pool *pool);
bool perf_metrics_has(struct pool *pool, const struct perf_abilities *abilities, const char *name);

/* `core` is a hybrid CPU's core type, or NULL. Without `cpus` it counts on all. */
void perf_metrics_start(struct perf *perf, struct pool *pool,
                        const struct perf_abilities *abilities, const text_list *names,
                        const struct pmu *core, const char *cpus);
struct perf_report perf_metrics_finish(struct perf *perf, struct pool *pool);
/* NULL unless perf printed exactly one value under that name. */
const struct perf_value *perf_report_find(const struct perf_report *report, const char *name);
