/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/ids.h"

#include <string.h>

#include "common/hash.h"

enum {
    NUMBERS = 1 << 22,
    ITEMS = 1 << 10,
    RECORDS_MAX = 1 << 20,
    /* Stock numbers its indoms from 0, and the rules that migrate its archives borrow the top. */
    FIRST_SERIAL = 0x10000,
    SERIALS_END = 0x3f0000,
};

/* Stock uses items 0 and 1 of every cluster. Avoiding them keeps its archives from clashing. */
static bool is_valid(enum id_kind kind, uint32_t number)
{
    if (kind == ID_METRIC || kind == ID_DESCRIPTOR)
        return number < NUMBERS && number / ITEMS > 1 && number % ITEMS > 1;
    return number >= FIRST_SERIAL && number < SERIALS_END;
}

static uint32_t hashed_serial(const char *text)
{
    return (uint32_t)(FIRST_SERIAL + hash_text(text) % (SERIALS_END - FIRST_SERIAL));
}

uint32_t ids_find(const struct ids *ids, enum id_kind kind, const char *name)
{
    const struct id_record *record = table_get_text(&ids->by_name[kind], name);

    return record ? record->number : 0;
}

const char *ids_name(const struct ids *ids, enum id_kind kind, uint32_t number)
{
    const struct id_record *record = table_get(&ids->by_number[kind], &number, sizeof(number));

    return record ? record->name : NULL;
}

bool ids_record(struct ids *ids, enum id_kind kind, const char *name, uint32_t number)
{
    struct pool *pool = &ids->pool;
    struct id_record *record;

    if (!is_valid(kind, number) || ids->records.count >= RECORDS_MAX || ids_find(ids, kind, name) ||
        ids_name(ids, kind, number))
        return false;
    record = pool_new(pool, struct id_record);
    *record = (struct id_record){kind, number, pool_copy(pool, name)};
    table_put_text(pool, &ids->by_name[kind], record->name, record);
    if (kind != ID_MEMBER && kind != ID_PIN)
        table_put(pool, &ids->by_number[kind], &record->number, sizeof(number), record);
    for (const char *dot = record->name; kind == ID_METRIC && (dot = strchr(dot, '.')); dot++)
        table_put(pool, &ids->subtrees, record->name, (size_t)(dot - record->name), record);
    list_add(pool, &ids->records, record);
    return true;
}

uint32_t ids_assign(struct ids *ids, enum id_kind kind, const char *name)
{
    uint32_t number = ids_find(ids, kind, name);

    if (number || ids->records.count >= RECORDS_MAX)
        return number;
    number = kind == ID_METRIC ? (uint32_t)(hash_text(name) % NUMBERS) : hashed_serial(name);
    while (!ids_record(ids, kind, name, number))
        number = (number + 1) % NUMBERS;
    return number;
}

bool ids_name_clashes(const struct ids *ids, const char *metric)
{
    if (ids_find(ids, ID_METRIC, metric))
        return false;
    for (const char *dot = metric; (dot = strchr(dot, '.')); dot++)
        if (table_get(&ids->by_name[ID_METRIC], metric, (size_t)(dot - metric)))
            return true;
    return table_get_text(&ids->subtrees, metric) != NULL;
}

bool ids_pin(struct ids *ids, const char *key, const char *text)
{
    uint32_t pinned = ids_find(ids, ID_PIN, key);

    if (!pinned)
        ids_record(ids, ID_PIN, key, hashed_serial(text));
    return !pinned || pinned == hashed_serial(text);
}

void ids_free(struct ids *ids)
{
    pool_free(&ids->pool);
}
