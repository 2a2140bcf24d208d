/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/carryover.h"

#include <math.h>
#include <string.h>

#include "collector/value.h"
#include "common/hash.h"

/* Offline CPUs are few and are all remembered. Departed cgroups and events are not few. */
enum {
    DEPARTED_MAX = 2048
};

struct carryover_entry {
    struct {
        uint64_t series, instance;
    } key;
    struct amount amount;
    double highest;
    bool is_cpu, claimed;
};

struct carry {
    struct pool scratch;
    LIST(struct carryover_entry *) entries;
    struct table by_key, live_series;
};

typedef void series_visitor(struct carry *carry, struct series *series);

static void each_series(struct carry *carry, struct series_set *set, series_visitor *visit)
{
    list_each (series, &set->outputs) {
        visit(carry, *series);
        if ((*series)->total)
            visit(carry, (*series)->total);
    }
    visit(carry, &set->group_enabled);
    visit(carry, &set->group_running);
}

static struct carryover_entry entry_for(uint64_t series, const struct instance_value *value)
{
    return (struct carryover_entry){
        .key = {series, value->instance ? hash_text(value->instance->name) : 0},
        .is_cpu = value->instance && value->instance->cpu != NO_CPU};
}

static void remember(struct carry *carry, struct carryover_entry *entry)
{
    table_put(&carry->scratch, &carry->by_key, &entry->key, sizeof(entry->key), entry);
    list_add(&carry->scratch, &carry->entries, entry);
}

static void record(struct carry *carry, struct series *series)
{
    struct carryover_entry *entry =
        pool_alloc(&carry->scratch, series->values.count, sizeof(*entry));
    uint64_t name = hash_text(series->name);

    list_each (value, &series->values) {
        *entry = entry_for(name, value);
        entry->amount = value_amount(value, series->measure);
        entry->highest = value->highest;
        /* A reload may turn one form of a name into the other. */
        if (series->measure == MEASURE_REAL)
            entry->amount.whole = (uint64_t)fmin(fmax(entry->amount.real, value->highest), 0x1p63);
        else
            entry->amount.real = (double)entry->amount.whole;
        remember(carry, entry++);
    }
}

static void resume(struct carry *carry, struct series *series)
{
    uint64_t name = hash_text(series->name);

    table_add(&carry->scratch, &carry->live_series, &name, sizeof(name));
    list_each (value, &series->values) {
        struct carryover_entry wanted = entry_for(name, value);
        struct carryover_entry *entry = table_get(&carry->by_key, &wanted.key, sizeof(wanted.key));
        struct amount now;

        if (!entry)
            continue;
        entry->claimed = true;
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
    size_t departed = 0;

    if (!old)
        return;
    each_series(&carry, old, record);
    list_each (entry, &carryover->dormant)
        remember(&carry, *entry);
    each_series(&carry, fresh, resume);
    list_each (each, &carry.entries) {
        const struct carryover_entry *entry = *each;
        bool offline_cpu = entry->is_cpu && table_get(&carry.live_series, &entry->key.series,
                                                      sizeof(entry->key.series));

        if (!entry->claimed && (offline_cpu || departed++ < DEPARTED_MAX))
            list_add(&next.pool, &next.dormant,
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
