/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/removed_instances.h"

#include "common/clock.h"

/* How many instances are kept from earlier changes, since reloads can go on without end. */
enum {
    INSTANCES_MAX = 2048
};

struct instance_key {
    pmInDom indom;
    int id;
};

struct removed_instance {
    struct instance_key key;
    struct instance instance;
    enum indom_kind kind;
    uint64_t left_at;
};

static void keep_if_gone(struct removed_instances *removed, const struct catalog *fresh,
                         struct removed_instance entry)
{
    struct pool *pool = &removed->instance_pool;
    struct removed_instance *kept;

    if (catalog_instance(fresh, entry.key.indom, entry.key.id))
        return;
    kept = pool_new(pool, struct removed_instance);
    *kept = entry;
    kept->instance.name = pool_copy(pool, entry.instance.name);
    list_add(pool, &removed->instances, kept);
    table_put(pool, &removed->instances_by_id, &kept->key, sizeof(kept->key), kept);
}

void removed_instances_update(struct removed_instances *removed, const struct catalog *old,
                              const struct catalog *fresh)
{
    struct removed_instances earlier = *removed;
    uint64_t now = clock_now();

    *removed = (struct removed_instances){0};
    list_each (each, &old->indom_list) {
        const struct indom *indom = *each;

        list_each (instance, &indom->instances)
            keep_if_gone(removed, fresh,
                         (struct removed_instance){
                             {indom->id, (*instance)->id}, **instance, indom->kind, now});
    }
    for (size_t i = 0; i < earlier.instances.count && i < INSTANCES_MAX; i++)
        keep_if_gone(removed, fresh, *earlier.instances.at[i]);
    pool_free(&earlier.instance_pool);
}

void removed_instances_free(struct removed_instances *removed)
{
    pool_free(&removed->instance_pool);
}

const struct instance *removed_instances_find(const struct removed_instances *removed,
                                              pmInDom indom, int id)
{
    struct instance_key key = {indom, id};
    const struct removed_instance *entry = table_get(&removed->instances_by_id, &key, sizeof(key));

    return entry ? &entry->instance : NULL;
}

void removed_instances_add_to(const struct removed_instances *removed, uint64_t since,
                              struct pool *pool, struct indom *copy)
{
    struct table names = {0};

    list_each (instance, &copy->instances)
        table_add_text(pool, &names, (*instance)->name);
    list_each (each, &removed->instances) {
        const struct removed_instance *entry = *each;

        if (entry->left_at < since)
            break;
        if (entry->key.indom == copy->id && table_add_text(pool, &names, entry->instance.name)) {
            copy->kind = entry->kind;
            list_add(pool, &copy->instances, &entry->instance);
        }
    }
}
