/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_tree.h"

#include <math.h>

#include "common/text.h"

/* False for a formula that is no part of a tree. */
static bool node_read(struct pool *pool, const char *metric, int deepest,
                      struct served_node *served)
{
    struct table labels;
    uint64_t level;
    pmDesc desc;

    if (!client_describe(metric, &desc))
        return false;
    labels = client_labels(pool, desc.pmid);
    if (!text_to_number(table_get_text(&labels, "level") ?: "", &level) || level < 1 ||
        level > (uint64_t)deepest)
        return false;
    *served = (struct served_node){
        .node = {.name = text_sanitize(pool_copy(pool, strrchr(metric, '.') + 1)),
                 .level = (int)level,
                 .parent_name = table_get_text(&labels, "parent"),
                 .units = table_get_text(&labels, "units")},
        .metric = text_after(metric, "perfevent."),
        .desc = desc,
        .help = client_help(pool, desc.pmid)};
    return true;
}

static bool has_node(const struct tree *tree, const char *name)
{
    list_each (served, &tree->nodes)
        if (strcmp(node_plain_name(served->node.name), name) == 0)
            return true;
    return false;
}

static void add_nodes(struct pool *pool, struct tree *tree, const char *subtree, int deepest)
{
    text_list names = client_names(pool, subtree);
    struct served_node served;

    list_each (name, &names) {
        const char *leaf = *name + strlen(subtree) + 1;

        if (!strchr(leaf, '.') && !has_node(tree, leaf) && node_read(pool, *name, deepest, &served))
            list_add(pool, &tree->nodes, served);
    }
}

/* A hybrid CPU has a tree for each core type. */
static const char *totals_of_bundle(struct pool *pool)
{
    pmDesc desc;

    if (client_describe("perfevent.by.core_type.ratio.topdown.retiring", &desc) &&
        client_instances(pool, desc.indom).count > 1)
        return "perfevent.by.core_type.ratio.topdown";
    return "perfevent.ratio.topdown.total";
}

struct tree tree_find(struct pool *pool, const char *prefix, int deepest)
{
    struct tree tree = {.is_of_totals = !prefix};

    add_nodes(pool, &tree,
              prefix ? pool_printf(pool, "perfevent.%smetric", prefix) : "perfevent.metric.total",
              deepest);
    list_each (served, &tree.nodes)
        if (served->node.level == 1)
            return tree;
    add_nodes(pool, &tree,
              prefix ? pool_printf(pool, "perfevent.%sratio.topdown", prefix)
                     : totals_of_bundle(pool),
              deepest);
    return tree;
}

static const struct watched *watch_about(struct pool *pool, struct sampler *sampler,
                                         const char *kind, const struct served_node *served)
{
    return sampler_watch(sampler,
                         pool_printf(pool, "perfevent.formula.%s.%s", kind, served->metric),
                         WATCH_FOLLOWING);
}

void tree_watch(struct pool *pool, struct tree *tree, struct sampler *sampler)
{
    list_each (served, &tree->nodes) {
        served->value = sampler_watch(sampler, pool_printf(pool, "perfevent.%s", served->metric),
                                      WATCH_LEADING);
        served->threshold = watch_about(pool, sampler, "threshold", served);
        served->dutycycle = watch_about(pool, sampler, "dutycycle", served);
        served->interval = watch_about(pool, sampler, "interval", served);
        sampler->formula_interval = sampler->formula_interval ?: served->interval;
    }
}

text_list tree_instances(struct pool *pool, const struct tree *tree)
{
    struct table seen = {0}, indoms = {0};
    text_list names = {0};

    list_each (served, &tree->nodes) {
        instance_list instances = {0};

        if (served->value)
            list_each (reading, &served->value->readings)
                list_add(pool, &instances, {reading->id, reading->instance});
        else if (table_add(pool, &indoms, &served->desc.indom, sizeof(pmInDom)))
            instances = client_instances(pool, served->desc.indom);
        list_each (instance, &instances)
            if (*instance->name && table_add_text(pool, &seen, instance->name))
                list_add(pool, &names, instance->name);
    }
    return names;
}

bool instance_is_cpu(const char *instance)
{
    const char *number = text_after(instance, "cpu");

    return number && *number && !number[strspn(number, DIGITS)];
}
