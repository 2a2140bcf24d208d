/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_tree.h"

#include "common/text.h"

/* Level 1 goes in the order of the pipeline, as the vendors draw it. Others follow by name. */
static size_t rank(const struct node *node)
{
    static const char *const stages[] = {"frontend_bound", "bad_speculation", "backend_bound",
                                         "retiring"};
    size_t stage = 0;

    while (stage < COUNT_OF(stages) && !text_ends(node->name, stages[stage]))
        stage++;
    return stage;
}

static int by_place(const void *first, const void *second)
{
    const struct node *a = *(struct node *const *)first, *b = *(struct node *const *)second;

    return THREE_WAY(a->level, b->level)
               ?: strverscmp(a->parent_name ?: "", b->parent_name ?: "")
               ?: THREE_WAY(rank(a), rank(b))
               ?: strverscmp(a->name, b->name);
}

/* NULL for a formula that is no part of a tree. */
static struct node *node_read(struct pool *pool, const char *prefix, const char *leaf, int deepest)
{
    const char *metric = pool_printf(pool, "%s.%s", prefix, leaf), *label;
    struct node *node;
    uint64_t level;
    pmDesc desc;

    if (!client_describe(pool_printf(pool, "perfevent.%s", metric), &desc) ||
        !(label = client_label(pool, desc.pmid, "level")) || !text_to_number(label, &level) ||
        level < 1 || level > (uint64_t)deepest)
        return NULL;
    node = pool_new(pool, struct node);
    *node = (struct node){.name = text_sanitize(pool_copy(pool, leaf)),
                          .metric = metric,
                          .pmid = desc.pmid,
                          .level = (int)level,
                          .parent_name = client_label(pool, desc.pmid, "parent"),
                          .units = client_label(pool, desc.pmid, "units")};
    return node;
}

/* A parent must be of a higher level, which rules out loops. */
static void link_parents(const node_list *nodes)
{
    list_each (node, nodes)
        list_each (other, nodes)
            if ((*node)->parent_name && (*other)->level < (*node)->level &&
                strcmp((*other)->name, (*node)->parent_name) == 0)
                (*node)->parent = *other;
}

static void add_below(struct pool *pool, const node_list *nodes, const struct node *parent,
                      node_list *tree)
{
    list_each (node, nodes) {
        if ((*node)->parent != parent)
            continue;
        list_add(pool, tree, *node);
        add_below(pool, nodes, *node, tree);
    }
}

static node_list tree_below(struct pool *pool, const char *prefix, int deepest)
{
    const char *subtree = pool_printf(pool, "perfevent.%s", prefix);
    text_list names = client_names(pool, subtree);
    node_list nodes = {0}, tree = {0};

    list_each (name, &names) {
        const char *leaf = *name + strlen(subtree) + 1;
        struct node *node = strchr(leaf, '.') ? NULL : node_read(pool, prefix, leaf, deepest);

        if (node)
            list_add(pool, &nodes, node);
    }
    list_sort(&nodes, by_place);
    link_parents(&nodes);
    add_below(pool, &nodes, NULL, &tree);
    return tree;
}

/* A hybrid CPU has a tree for each core type. */
static const char *totals_of_bundle(struct pool *pool)
{
    pmDesc desc;

    if (client_describe("perfevent.by.core_type.ratio.topdown.retiring", &desc) &&
        client_instances(pool, desc.indom).count > 1)
        return "by.core_type.ratio.topdown";
    return "ratio.topdown.total";
}

node_list tree_find(struct pool *pool, bool totals, int deepest)
{
    node_list metrics = tree_below(pool, totals ? "metric.total" : "metric", deepest), tree;

    if (metrics.count && metrics.at[0]->level == 1)
        return metrics;
    tree = tree_below(pool, totals ? totals_of_bundle(pool) : "ratio.topdown", deepest);
    list_each (node, &metrics)
        list_add(pool, &tree, *node);
    return tree;
}

static const struct watched *watch_fact(struct pool *pool, struct sampler *sampler,
                                        const char *fact, const struct node *node)
{
    return sampler_watch(sampler, pool_printf(pool, "perfevent.formula.%s.%s", fact, node->metric),
                         WATCH_COMPANION);
}

void tree_watch(struct pool *pool, const node_list *tree, struct sampler *sampler)
{
    list_each (each, tree) {
        struct node *node = *each;

        node->value =
            sampler_watch(sampler, pool_printf(pool, "perfevent.%s", node->metric), WATCH_LEADING);
        node->threshold = watch_fact(pool, sampler, "threshold", node);
        node->dutycycle = watch_fact(pool, sampler, "dutycycle", node);
        node->interval = watch_fact(pool, sampler, "interval", node);
    }
}
