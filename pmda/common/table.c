/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/table.h"

#include <string.h>

struct table_entry {
    const void *key;
    void *value;
    uint32_t size, hash;
};

static struct table_entry *entry_for(const struct table *table, const struct table_entry *wanted)
{
    for (size_t i = wanted->hash;; i++) {
        struct table_entry *entry = &table->entries[i & (table->room - 1)];

        if (!entry->key || (entry->hash == wanted->hash && entry->size == wanted->size &&
                            memcmp(entry->key, wanted->key, entry->size) == 0))
            return entry;
    }
}

/* No table is stored, so this can take a word at a time where hash_bytes() must take a byte. */
static uint32_t hash_key(const char *key, size_t size)
{
    uint64_t hash = size, word = 0;

    for (; size >= sizeof(word); key += sizeof(word), size -= sizeof(word)) {
        memcpy(&word, key, sizeof(word));
        hash = (hash ^ word) * 0x9e3779b97f4a7c15;
        hash ^= hash >> 32;
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (unsigned char)key[size - 1];
    hash = (hash ^ word) * 0x9e3779b97f4a7c15;
    return (uint32_t)(((hash ^ (hash >> 32)) * 0x9e3779b97f4a7c15) >> 32);
}

static struct table_entry make_entry(const void *key, size_t size, void *value)
{
    return (struct table_entry){key, value, (uint32_t)size, hash_key(key, size)};
}

void *table_get(const struct table *table, const void *key, size_t size)
{
    struct table_entry wanted = make_entry(key, size, NULL);

    return table->count ? entry_for(table, &wanted)->value : NULL;
}

static void grow(struct pool *pool, struct table *table)
{
    struct table old = *table;

    table->room = old.room ? old.room * 2 : 8;
    table->entries = pool_alloc(pool, table->room, sizeof(*table->entries));
    for (size_t i = 0; i < old.room; i++)
        if (old.entries[i].key)
            *entry_for(table, &old.entries[i]) = old.entries[i];
    pool_return(pool, old.entries, old.room * sizeof(*old.entries));
}

void table_put(struct pool *pool, struct table *table, const void *key, size_t size, void *value)
{
    struct table_entry added = make_entry(key, size, value), *entry;

    if (table->count >= table->room / 4 * 3)
        grow(pool, table);
    entry = entry_for(table, &added);
    table->count += !entry->key;
    *entry = added;
}

void table_put_copy(struct pool *pool, struct table *table, const void *key, size_t size,
                    void *value)
{
    table_put(pool, table, pool_slice(pool, key, size), size, value);
}

void *table_get_or_add(struct pool *pool, struct table *table, const void *key, size_t size,
                       size_t value_size)
{
    void *value = table_get(table, key, size);

    if (!value) {
        value = pool_alloc(pool, 1, value_size);
        table_put_copy(pool, table, key, size, value);
    }
    return value;
}

void table_remove(struct table *table, const void *key, size_t size)
{
    struct table_entry wanted = make_entry(key, size, NULL);
    struct table_entry *hole = table->count ? entry_for(table, &wanted) : NULL;
    size_t mask = table->room - 1;

    if (!hole || !hole->key)
        return;
    /* A search stops at a hole, so a later entry whose search would cross it moves into it. */
    for (size_t i = (size_t)(hole - table->entries) + 1; table->entries[i & mask].key; i++) {
        struct table_entry *entry = &table->entries[i & mask];

        if (((i - entry->hash) & mask) >= ((i - (size_t)(hole - table->entries)) & mask)) {
            *hole = *entry;
            hole = entry;
        }
    }
    *hole = (struct table_entry){0};
    table->count--;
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
