/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/former.h"

#include "common/clock.h"

/* How many are kept beside those of the latest change, since reloads can go on without end. */
enum {
    INSTANCES_MAX = 2048
};

struct instance_key {
    pmInDom indom;
    int id;
};

struct former_metric {
    struct metric metric;
    uint64_t left_at;
};

struct former_instance {
    struct instance_key key;
    struct instance instance;
    enum indom_kind kind;
    uint64_t left_at;
};

static void add_metrics(struct former *former, const struct catalog *old,
                        const struct catalog *fresh)
{
    struct pool *pool = &former->metric_pool;

    list_each (metric, &old->metrics) {
        struct former_metric *kept;

        if (catalog_metric(fresh, metric->desc.pmid))
            continue;
        if (!(kept = table_get(&former->metrics, &metric->desc.pmid, sizeof(pmID)))) {
            kept = pool_new(pool, struct former_metric);
            kept->metric =
                (struct metric){.desc = metric->desc, .name = pool_copy(pool, metric->name)};
            table_put(pool, &former->metrics, &kept->metric.desc.pmid, sizeof(pmID), kept);
        }
        kept->left_at = clock_now();
        table_put_text(pool, &former->metrics_by_name, kept->metric.name, kept);
    }
}

static void keep_if_gone(struct former *former, const struct catalog *fresh,
                         struct former_instance entry)
{
    struct pool *pool = &former->instance_pool;
    struct former_instance *kept;

    if (catalog_instance(fresh, entry.key.indom, entry.key.id))
        return;
    kept = pool_new(pool, struct former_instance);
    *kept = entry;
    kept->instance.name = pool_copy(pool, entry.instance.name);
    list_add(pool, &former->instances, kept);
    table_put(pool, &former->instances_by_id, &kept->key, sizeof(kept->key), kept);
}

void former_update(struct former *former, const struct catalog *old, const struct catalog *fresh)
{
    struct former earlier = *former;
    uint64_t now = clock_now();

    *former = (struct former){.metric_pool = earlier.metric_pool,
                              .metrics = earlier.metrics,
                              .metrics_by_name = earlier.metrics_by_name};
    add_metrics(former, old, fresh);
    list_each (each, &old->indom_list) {
        const struct indom *indom = *each;

        list_each (instance, &indom->instances)
            keep_if_gone(former, fresh,
                         (struct former_instance){
                             {indom->id, (*instance)->id}, **instance, indom->kind, now});
    }
    for (size_t i = 0; i < earlier.instances.count && i < INSTANCES_MAX; i++)
        keep_if_gone(former, fresh, *earlier.instances.at[i]);
    pool_free(&earlier.instance_pool);
}

void former_free(struct former *former)
{
    pool_free(&former->metric_pool);
    pool_free(&former->instance_pool);
}

const struct metric *former_metric(const struct former *former, pmID pmid)
{
    const struct former_metric *kept = table_get(&former->metrics, &pmid, sizeof(pmid));

    return kept ? &kept->metric : NULL;
}

const struct metric *former_metric_since(const struct former *former, const char *name,
                                         uint64_t since)
{
    const struct former_metric *kept = table_get_text(&former->metrics_by_name, name);

    return kept && kept->left_at >= since ? &kept->metric : NULL;
}

const struct instance *former_instance(const struct former *former, pmInDom indom, int id)
{
    struct instance_key key = {indom, id};
    const struct former_instance *entry = table_get(&former->instances_by_id, &key, sizeof(key));

    return entry ? &entry->instance : NULL;
}

void former_add_instances(const struct former *former, uint64_t since, struct pool *pool,
                          struct indom *copy)
{
    struct table names = {0};

    list_each (instance, &copy->instances)
        table_add_text(pool, &names, (*instance)->name);
    list_each (each, &former->instances) {
        const struct former_instance *entry = *each;

        if (entry->left_at < since)
            break;
        if (entry->key.indom == copy->id && table_add_text(pool, &names, entry->instance.name)) {
            copy->kind = entry->kind;
            list_add(pool, &copy->instances, &entry->instance);
        }
    }
}
