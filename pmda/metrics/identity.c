/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/identity.h"

enum {
    NUMBERS = 1 << 22,
    ITEMS = 1 << 10,
    RECORDS_MAX = 1 << 20,
    /* Stock counts its domains from 0, and the rules that migrate its archives borrow the top. */
    FIRST_SERIAL = 0x10000,
    SERIALS_END = 0x3f0000,
};

/* Stock's PMIDs are items 0 and 1 of every cluster. Its clients and archives must never meet ours.
 */
static bool is_valid(enum identity_kind kind, uint32_t number)
{
    if (kind == IDENTITY_METRIC)
        return number < NUMBERS && number / ITEMS > 1 && number % ITEMS > 1;
    return number >= FIRST_SERIAL && number < SERIALS_END;
}

uint32_t identity_find(const struct identity *identity, enum identity_kind kind, const char *name)
{
    const struct identity_record *record = table_get_text(&identity->by_name[kind], name);

    return record ? record->number : 0;
}

bool identity_record(struct identity *identity, enum identity_kind kind, const char *name,
                     uint32_t number)
{
    struct pool *pool = &identity->pool;
    struct identity_record *record;

    if (!is_valid(kind, number) || identity->records.count >= RECORDS_MAX ||
        identity_find(identity, kind, name) ||
        table_get(&identity->by_number[kind], &number, sizeof(number)))
        return false;
    record = pool_new(pool, struct identity_record);
    *record = (struct identity_record){kind, number, pool_copy(pool, name)};
    table_put_text(pool, &identity->by_name[kind], record->name, record);
    if (kind != IDENTITY_MEMBER)
        table_put(pool, &identity->by_number[kind], &record->number, sizeof(number), record);
    list_add(pool, &identity->records, record);
    return true;
}

uint32_t identity_allot(struct identity *identity, enum identity_kind kind, const char *name)
{
    uint32_t number = identity_find(identity, kind, name);

    if (number || identity->records.count >= RECORDS_MAX)
        return number;
    number = (uint32_t)(kind == IDENTITY_METRIC
                            ? hash_text(name) % NUMBERS
                            : FIRST_SERIAL + hash_text(name) % (SERIALS_END - FIRST_SERIAL));
    while (!identity_record(identity, kind, name, number))
        number = (number + 1) % NUMBERS;
    return number;
}

void identity_free(struct identity *identity)
{
    pool_free(&identity->pool);
}
