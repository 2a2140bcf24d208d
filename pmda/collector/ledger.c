/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/ledger.h"

#include <math.h>
#include <string.h>

#include "collector/cell.h"

/* Offline CPUs are few and are all remembered. Departed cgroups and events are not few. */
enum {
    DEPARTED_MAX = 2048
};

struct ledger_entry {
    struct {
        uint64_t series, instance;
    } key;
    struct amount amount;
    double highest;
    bool is_cpu, claimed;
};

struct carry {
    struct pool scratch;
    LIST(struct ledger_entry *) entries;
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

static struct ledger_entry entry_for(uint64_t series, const struct cell *cell)
{
    return (struct ledger_entry){
        .key = {series, cell->instance ? hash_text(cell->instance->name) : 0},
        .is_cpu = cell->instance && cell->instance->cpu != NO_CPU};
}

static void remember(struct carry *carry, struct ledger_entry *entry)
{
    table_put(&carry->scratch, &carry->by_key, &entry->key, sizeof(entry->key), entry);
    list_add(&carry->scratch, &carry->entries, entry);
}

static void record(struct carry *carry, struct series *series)
{
    struct ledger_entry *entry = pool_alloc(&carry->scratch, series->cells.count, sizeof(*entry));
    uint64_t name = hash_text(series->name);

    list_each (cell, &series->cells) {
        *entry = entry_for(name, cell);
        entry->amount = cell_amount(cell, series->measure);
        entry->highest = cell->highest;
        /* A reload may turn one form of a name into the other. */
        if (series->measure == MEASURE_REAL)
            entry->amount.whole = (uint64_t)fmin(fmax(entry->amount.real, cell->highest), 0x1p63);
        else
            entry->amount.real = (double)entry->amount.whole;
        remember(carry, entry++);
    }
}

static void resume(struct carry *carry, struct series *series)
{
    uint64_t name = hash_text(series->name);

    table_add(&carry->scratch, &carry->live_series, &name, sizeof(name));
    list_each (cell, &series->cells) {
        struct ledger_entry wanted = entry_for(name, cell);
        struct ledger_entry *entry = table_get(&carry->by_key, &wanted.key, sizeof(wanted.key));
        struct amount now;

        if (!entry)
            continue;
        entry->claimed = true;
        if (!cell->addend_count)
            continue;
        now = cell_amount(cell, series->measure);
        cell->offset.whole += entry->amount.whole - now.whole;
        cell->offset.real += entry->amount.real - now.real;
        cell->highest = entry->highest;
    }
}

void ledger_carry(struct ledger *ledger, struct series_set *old, struct series_set *fresh)
{
    struct ledger next = {0};
    struct carry carry = {0};
    size_t departed = 0;

    if (!old)
        return;
    each_series(&carry, old, record);
    list_each (entry, &ledger->dormant)
        remember(&carry, *entry);
    each_series(&carry, fresh, resume);
    list_each (each, &carry.entries) {
        const struct ledger_entry *entry = *each;
        bool offline_cpu = entry->is_cpu && table_get(&carry.live_series, &entry->key.series,
                                                      sizeof(entry->key.series));

        if (!entry->claimed && (offline_cpu || departed++ < DEPARTED_MAX))
            list_add(&next.pool, &next.dormant,
                     memcpy(pool_new(&next.pool, struct ledger_entry), entry, sizeof(*entry)));
    }
    pool_free(&carry.scratch);
    ledger_free(ledger);
    *ledger = next;
}

void ledger_free(struct ledger *ledger)
{
    pool_free(&ledger->pool);
}
