/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A hash table from bytes to pointers. It lives in a pool, and a zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/pool.h"

struct table {
    struct table_entry *entries;
    size_t count, room;
};

void *table_get(const struct table *table, const void *key, size_t size);
/* The key is not copied, and a struct used as one must have no padding. */
void table_put(struct pool *pool, struct table *table, const void *key, size_t size, void *value);
/* The same, for a key that will not last. */
void table_put_copy(struct pool *pool, struct table *table, const void *key, size_t size,
                    void *value);
/* The key's value. A new key is copied, and gets a zeroed value of that size. */
void *table_get_or_add(struct pool *pool, struct table *table, const void *key, size_t size,
                       size_t value_size);

/* Does nothing if the key is not there. */
void table_remove(struct table *table, const void *key, size_t size);

void *table_get_text(const struct table *table, const char *key);
void table_put_text(struct pool *pool, struct table *table, const char *key, void *value);

/* The table as a set: true if the key, which is copied, was not there yet. */
bool table_add(struct pool *pool, struct table *table, const void *key, size_t size);
bool table_add_text(struct pool *pool, struct table *table, const char *key);
