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

struct former_instance {
    struct instance_key key;
    struct instance instance;
    enum indom_kind kind;
    uint64_t left_at;
};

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

    *former = (struct former){0};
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
    pool_free(&former->instance_pool);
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
