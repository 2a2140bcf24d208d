/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows the totals of some paths from sample to sample. A run is one cgroup of a path, from its
 * making to its removal. Its totals are the agent's last ones, less those of the earlier runs.
 */
#pragma once

#include "tools/pcp-perfevent/period_sums.h"

struct run_value {
    double value;   /* NAN if there is none */
    double earlier; /* the part of the agent's counter that is from earlier runs */
    int64_t time;   /* of its last sample; 0 if it had none */
    bool is_estimate;
};

struct run {
    const char *path, *name;     /* the name may be NULL */
    double start, end, coverage; /* NAN if they are not known */
    struct time_span sampled;
    unsigned earlier_runs; /* that the agent's counters include */
    unsigned merged;       /* how many runs these are, if they cannot be told apart; else 0 */
    bool has_status;       /* perfevent.status.cgroup was sampled with it */
    bool was_missing;      /* from a sample since its last one */
    struct run_value cpu_time;
    LIST(struct run_value) values; /* in step with the first of the sums' metrics */
};

typedef LIST(struct run *) run_list;

struct runs {
    struct sums sums;
    run_list all;
    struct table latest; /* by path */

    /* These last as long as the context. The metrics may be NULL. */
    const text_list *paths;
    const struct logged *start, *end, *coverage, *cpu_time, *earlier, *named;
    LIST(const struct logged *) duty_cycles; /* in step with the sums' metrics */
    struct table earlier_by_path;            /* the texts of this sampling */
};

/* Its value of the sums' metric at that index, which is added as NAN if the run lacks it. */
static inline struct run_value *run_value_at(struct runs *runs, struct run *run, size_t index)
{
    while (run->values.count <= index)
        list_add(runs->sums.pool, &run->values, {.value = NAN});
    return &run->values.at[index];
}

void runs_init(struct runs *runs, struct pool *pool);
/* For the current context, which has these cgroups. */
void runs_begin_source(struct runs *runs, const text_list *paths);
void runs_take(struct runs *runs, const pmResult *record);
/* After a context's last record. */
void runs_end_source(struct runs *runs);
