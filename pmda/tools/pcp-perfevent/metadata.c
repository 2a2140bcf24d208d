/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/metadata.h"

#include "common/text.h"

text_list metadata_leaves(struct pool *pool, const char *prefix)
{
    text_list leaves = {0};
    char **names;
    int *kinds;
    int count = pmGetChildrenStatus(prefix, &names, &kinds);

    for (int i = 0; i < count; i++)
        if (kinds[i] == PMNS_LEAF_STATUS)
            list_add(pool, &leaves, pool_copy(pool, names[i]));
    if (count > 0) {
        free(names);
        free(kinds);
    }
    return leaves;
}

struct traversal {
    struct pool *pool;
    const char *prefix;
    text_list names;
};

static void add_name(const char *name, void *state)
{
    struct traversal *traversal = state;
    const char *rest = text_after(name, traversal->prefix);

    /* pmcd lists an empty dynamic subtree as if it were a metric. */
    if (rest && *rest == '.')
        list_add(traversal->pool, &traversal->names, pool_copy(traversal->pool, name));
}

text_list metadata_names(struct pool *pool, const char *prefix)
{
    struct traversal traversal = {.pool = pool, .prefix = prefix};

    pmTraversePMNS_r(prefix, add_name, &traversal);
    return traversal.names;
}

bool metadata_describe(const char *name, pmDesc *desc)
{
    pmID pmid;

    return pmLookupName(1, &name, &pmid) == 1 && pmLookupDesc(pmid, desc) >= 0;
}

const char *metadata_label(struct pool *pool, pmID pmid, const char *name)
{
    pmLabelSet *set;
    int sets = pmGetItemLabels(pmid, &set);
    char *value = NULL;

    if (sets <= 0)
        return NULL;
    for (int i = 0; i < set->nlabels; i++) {
        const pmLabel *label = &set->labels[i];

        if (label->namelen == strlen(name) &&
            memcmp(set->json + label->name, name, label->namelen) == 0)
            value = pool_slice(pool, set->json + label->value, label->valuelen);
    }
    pmFreeLabelSets(set, sets);
    return value ? text_sanitize(text_unquote(value)) : NULL;
}

char *metadata_help(struct pool *pool, pmID pmid)
{
    char *text, *copy;

    if (pmLookupText(pmid, PM_TEXT_HELP, &text) < 0)
        return pool_copy(pool, "");
    copy = pool_copy(pool, text);
    free(text);
    return copy;
}

static int by_id(const void *a, const void *b)
{
    return THREE_WAY(((const struct named_instance *)a)->id,
                     ((const struct named_instance *)b)->id);
}

instance_list metadata_instances(struct pool *pool, pmInDom indom)
{
    instance_list instances = {0};
    int *ids, count;
    char **names;

    if (indom == PM_INDOM_NULL) {
        list_add(pool, &instances, {(int)PM_IN_NULL, ""});
        return instances;
    }
    count = pmGetInDom(indom, &ids, &names);
    for (int i = 0; i < count; i++)
        list_add(pool, &instances, {ids[i], text_sanitize(pool_copy(pool, names[i]))});
    if (count > 0) {
        free(ids);
        free(names);
    }
    list_sort(&instances, by_id);
    return instances;
}

const struct named_instance *instances_find(const instance_list *instances, int id)
{
    if (!instances->count)
        return NULL;
    return bsearch(&(struct named_instance){.id = id}, instances->at, instances->count,
                   sizeof(*instances->at), by_id);
}
