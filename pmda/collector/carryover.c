/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/carryover.h"

#include <string.h>

#include "collector/value.h"
#include "common/hash.h"

struct carryover_entry {
    struct {
        uint64_t series, instance;
    } key;
    struct amount amount;
    double highest;
    bool resumed;
};

struct carry {
    struct pool scratch;
    LIST(struct carryover_entry *) entries;
    struct table by_key;
};

static struct carryover_entry entry_for(uint64_t name, const struct instance_value *value)
{
    return (struct carryover_entry){
        .key = {name, value->instance ? hash_text(value->instance->name) : 0}};
}

static void remember(struct carry *carry, struct carryover_entry *entry)
{
    table_put(&carry->scratch, &carry->by_key, &entry->key, sizeof(entry->key), entry);
    list_add(&carry->scratch, &carry->entries, entry);
}

static void record(void *state, struct series *series)
{
    struct carry *carry = state;
    struct carryover_entry *entry =
        pool_alloc(&carry->scratch, series->values.count, sizeof(*entry));
    uint64_t name = hash_text(series->name);

    /* row_carryover.c continues the series over rows. */
    if (series->row_sum)
        return;
    list_each (value, &series->values) {
        *entry = entry_for(name, value);
        entry->amount = amount_in_both_forms(value_amount(value, series->measure), value->highest,
                                             series->measure);
        entry->highest = value->highest;
        remember(carry, entry++);
    }
}

static void resume(void *state, struct series *series)
{
    struct carry *carry = state;
    uint64_t name = hash_text(series->name);

    list_each (value, &series->values) {
        struct carryover_entry wanted = entry_for(name, value);
        struct carryover_entry *entry = table_get(&carry->by_key, &wanted.key, sizeof(wanted.key));
        struct amount now;

        if (!entry)
            continue;
        entry->resumed = true;
        if (!value->term_count)
            continue;
        now = value_amount(value, series->measure);
        value->offset.whole += entry->amount.whole - now.whole;
        value->offset.real += entry->amount.real - now.real;
        value->highest = entry->highest;
    }
}

void carryover_apply(struct carryover *carryover, struct series_set *old, struct series_set *fresh)
{
    struct carryover next = {0};
    struct carry carry = {0};

    if (!old)
        return;
    series_each(old, record, &carry);
    list_each (entry, &carryover->unserved)
        remember(&carry, *entry);
    series_each(fresh, resume, &carry);
    list_each (entry, &carry.entries)
        if (!(*entry)->resumed)
            list_add(&next.pool, &next.unserved,
                     memcpy(pool_new(&next.pool, struct carryover_entry), *entry, sizeof(**entry)));
    pool_free(&carry.scratch);
    carryover_free(carryover);
    *carryover = next;
}

void carryover_free(struct carryover *carryover)
{
    pool_free(&carryover->pool);
}
