/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/table.h"

#include <string.h>

struct table_slot {
    const void *key;
    void *value;
    uint32_t size, hash;
};

/* FNV-1a, with a final mix so that the low bits depend on every byte. */
uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    uint64_t hash = seed ^ 0xcbf29ce484222325;

    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3;
    hash = (hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15;
    return hash ^ (hash >> 32);
}

uint64_t hash_text(const char *text)
{
    return hash_bytes(0, text, strlen(text));
}

static struct table_slot *slot_for(const struct table *table, const struct table_slot *wanted)
{
    for (size_t i = wanted->hash;; i++) {
        struct table_slot *slot = &table->slots[i & (table->room - 1)];

        if (!slot->key || (slot->hash == wanted->hash && slot->size == wanted->size &&
                           memcmp(slot->key, wanted->key, slot->size) == 0))
            return slot;
    }
}

static struct table_slot slot_of(const void *key, size_t size, void *value)
{
    return (struct table_slot){key, value, (uint32_t)size, (uint32_t)hash_bytes(0, key, size)};
}

void *table_get(const struct table *table, const void *key, size_t size)
{
    struct table_slot wanted = slot_of(key, size, NULL);

    return table->count ? slot_for(table, &wanted)->value : NULL;
}

static void grow(struct pool *pool, struct table *table)
{
    struct table old = *table;

    table->room = old.room ? old.room * 2 : 8;
    table->slots = pool_alloc(pool, table->room, sizeof(*table->slots));
    for (size_t i = 0; i < old.room; i++)
        if (old.slots[i].key)
            *slot_for(table, &old.slots[i]) = old.slots[i];
    pool_return(pool, old.slots, old.room * sizeof(*old.slots));
}

void table_put(struct pool *pool, struct table *table, const void *key, size_t size, void *value)
{
    struct table_slot added = slot_of(key, size, value), *slot;

    if (table->count >= table->room / 4 * 3)
        grow(pool, table);
    slot = slot_for(table, &added);
    table->count += !slot->key;
    *slot = added;
}

void *table_get_text(const struct table *table, const char *key)
{
    return table_get(table, key, strlen(key));
}

void table_put_text(struct pool *pool, struct table *table, const char *key, void *value)
{
    table_put(pool, table, key, strlen(key), value);
}

bool table_add(struct pool *pool, struct table *table, const void *key, size_t size)
{
    char *copy;

    if (table_get(table, key, size))
        return false;
    copy = pool_slice(pool, key, size);
    table_put(pool, table, copy, size, copy);
    return true;
}

bool table_add_text(struct pool *pool, struct table *table, const char *key)
{
    return table_add(pool, table, key, strlen(key));
}
