/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The metrics that `top` can show, by their short names, and those that it shows unasked. */
#pragma once

#include "tools/pcp-perfevent/sampler.h"

struct column {
    const char *metric;
    const char *fallback_metric; /* has the values that an archive lacks under that name; or NULL */
    const char *key;             /* the name without its subtree and ".value" */
    pmDesc desc;
    bool is_secondary; /* a duty cycle, which is shown only if it is named */

    /* Only of those that have been chosen. */
    const char *heading, *unit; /* sanitized */
    double factor;              /* from a reading to that unit */
    const struct watched *watched, *fallback;
    LIST(const struct watched *) of_host; /* the metrics whose sum is the host's value */
    double host_factor;
    const struct rest_formula *of_rest; /* NULL unless counters give a formula's value for it */
};

typedef LIST(struct column) column_list;

/* All that the current context has in perfevent.cgroup, perfevent.process or perfevent.task. */
column_list columns_find(struct pool *pool, const char *subtree);
/* As in the stock agent, cpu-clock and task-clock are served as counts, but are nanoseconds. */
bool column_is_clock(const struct column *column);
/* Whether the word names exactly one of them. */
bool columns_have(struct pool *pool, const column_list *all, const char *word);
/* Those that the words name, or some useful ones. Exits, with the choices, if a word is no good. */
column_list columns_choose(struct pool *pool, const column_list *all, const text_list *words,
                           const char *noun);
