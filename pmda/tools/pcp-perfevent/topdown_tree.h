/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The topdown tree that the labels of the agent's formulas describe. */
#pragma once

#include "tools/pcp-perfevent/sampler.h"

struct node {
    const char *name;   /* sanitized */
    const char *metric; /* the full name, less "perfevent." */
    pmID pmid;
    int level;
    const char *parent_name;   /* NULL if the vendor's table gives none */
    const struct node *parent; /* NULL too if the parent is not served */
    const char *units;         /* NULL for a share from 0 to 1 */
    /* Set by tree_watch(). Each is NULL if the source lacks it. */
    const struct watched *value, *threshold, *dutycycle, *interval;
};

/* In the order of printing: each node is followed by those below it. */
typedef LIST(struct node *) node_list;

/* The nodes of [metrics] down to a level, after the bundle's if they lack level 1. May be empty. */
node_list tree_find(struct pool *pool, bool totals, int deepest);
void tree_watch(struct pool *pool, const node_list *tree, struct sampler *sampler);
