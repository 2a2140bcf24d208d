/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The topdown tree that the labels of the agent's formulas describe, and its values in a sample. */
#pragma once

#include "common/idset.h"
#include "tools/pcp-perfevent/sampler.h"
#include "tools/pcp-perfevent/topdown_view.h"

struct served_node {
    struct node node;   /* what the labels say of it */
    const char *metric; /* the full name, less "perfevent." */
    pmDesc desc;
    const char *help;
    /* Set by tree_watch(). Each is NULL if the source lacks it. */
    const struct watched *value, *threshold, *dutycycle, *interval;
};

struct tree {
    LIST(struct served_node) nodes;
    bool is_of_totals; /* its instances are then a hybrid CPU's core types */
};

/*
 * The nodes of [metrics] down to a level, with the bundle's if they lack level 1. May be empty.
 * `prefix` is "" for the one by CPU, "cgroup.", "by.socket." or the like, and NULL for the totals.
 */
struct tree tree_find(struct pool *pool, const char *prefix, int deepest);
void tree_watch(struct pool *pool, struct tree *tree, struct sampler *sampler);
/* The names of its instances, each once: in the present sample, or before the first at the end. */
text_list tree_instances(struct pool *pool, const struct tree *tree);
bool instance_is_cpu(const char *instance);

/* The instances that a view is made of. */
struct tree_selection {
    struct subject subject;
    const char *instance; /* empty for the machine; or a group's name */
    text_list places;     /* the instances that hold that CPU, if they are known */
    struct table members; /* of the group; empty if it is none */
    struct idset cpus;    /* of the group, if they are known */
    bool splits_cores;    /* some of the group's cores have other CPUs too */
};

typedef LIST(struct tree_selection) selection_list;

/* Whether the node has the selection's instance, or one that holds it. */
bool selection_reaches(const struct tree_selection *selection, const struct served_node *node);
/* Of the present sample. It is not judged yet. */
struct view tree_view(struct pool *pool, const struct tree *tree, const struct sampler *sampler,
                      const struct tree_selection *selection);
