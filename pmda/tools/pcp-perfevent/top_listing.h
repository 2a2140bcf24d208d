/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `top` lists: cgroups, processes or threads, from the source's metrics for them. */
#pragma once

#include "tools/pcp-perfevent/top_columns.h"

enum row_kind {
    ROWS_CGROUPS,
    ROWS_PROCESSES,
    ROWS_THREADS
};

struct scope {
    enum row_kind kind;
    const char *cgroup; /* only the tasks in or below it; sanitized, or NULL */
    int pid;            /* only the threads of this process, or 0 */
};

struct listing {
    struct invocation invocation; /* a copy, with a pool of its own */
    struct scope scope;
    bool is_on_demand; /* the agent counts by process for this listing's context */
    struct sampler sampler;
    column_list columns;
    size_t sort_column;
    bool lowest_first;

    /* Each is NULL if the source lacks it. */
    const struct watched *paused, *shed, *named, *container_names;
    const struct watched *coverage, *end_time, *command, *uid, *cgroup, *pid, *tid;
};

/*
 * Returns NULL, and its context is then the current one. Otherwise it returns why the source has
 * nothing to list. It must be closed either way. A listing that is opened from a `parent` takes
 * over what it can of that one's columns and order.
 */
const char *listing_open(struct listing *listing, const struct invocation *invocation,
                         struct scope scope, const struct listing *parent);
/* As sampler_next(). */
bool listing_next(struct listing *listing);
void listing_close(struct listing *listing);

static inline const char *row_noun(enum row_kind kind)
{
    return kind == ROWS_CGROUPS ? "cgroup" : kind == ROWS_PROCESSES ? "process" : "thread";
}
