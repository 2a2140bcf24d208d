/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/carryover.h"

#include <math.h>
#include <string.h>

#include "collector/builder.h"
#include "collector/value.h"
#include "common/hash.h"

/* Cgroups come and go without end, so only this many values of those that have gone are kept. */
enum {
    REMOVED_MAX = 2048
};

struct carryover_entry {
    struct {
        uint64_t series, instance;
    } key;
    struct amount amount;
    double highest;
    bool is_cgroup, resumed;
};

struct carry {
    struct pool scratch;
    LIST(struct carryover_entry *) entries;
    struct table by_key, live_cgroups;
};

static struct carryover_entry entry_for(const struct series *series, uint64_t name,
                                        const struct instance_value *value)
{
    return (struct carryover_entry){
        .key = {name, value->instance ? hash_text(value->instance->name) : 0},
        .is_cgroup = series->output && series->output->kind == OUTPUT_CGROUP};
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

    list_each (value, &series->values) {
        *entry = entry_for(series, name, value);
        entry->amount = value_amount(value, series->measure);
        entry->highest = value->highest;
        /* After a reload, the same name may be served in the other form. */
        if (series->measure == MEASURE_REAL)
            entry->amount.whole = (uint64_t)fmin(fmax(entry->amount.real, value->highest), 0x1p63);
        else
            entry->amount.real = (double)entry->amount.whole;
        remember(carry, entry++);
    }
}

static void resume(void *state, struct series *series)
{
    struct carry *carry = state;
    uint64_t name = hash_text(series->name);

    list_each (value, &series->values) {
        struct carryover_entry wanted = entry_for(series, name, value);
        struct carryover_entry *entry = table_get(&carry->by_key, &wanted.key, sizeof(wanted.key));
        struct amount now;

        if (wanted.is_cgroup)
            table_add(&carry->scratch, &carry->live_cgroups, &wanted.key.instance,
                      sizeof(wanted.key.instance));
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
    size_t removed = 0;

    if (!old)
        return;
    series_each(old, record, &carry);
    list_each (entry, &carryover->unserved)
        remember(&carry, *entry);
    series_each(fresh, resume, &carry);
    list_each (each, &carry.entries) {
        const struct carryover_entry *entry = *each;
        bool has_gone = entry->is_cgroup && !table_get(&carry.live_cgroups, &entry->key.instance,
                                                       sizeof(entry->key.instance));

        if (!entry->resumed && (!has_gone || removed++ < REMOVED_MAX))
            list_add(&next.pool, &next.unserved,
                     memcpy(pool_new(&next.pool, struct carryover_entry), entry, sizeof(*entry)));
    }
    pool_free(&carry.scratch);
    carryover_free(carryover);
    *carryover = next;
}

void carryover_free(struct carryover *carryover)
{
    pool_free(&carryover->pool);
}
