/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/client.h"

#include "common/clock.h"

/* How long after a fetch a client may still be listing the instances of its result. */
#define LISTING_NS (5 * SECOND)

static uint64_t bit_of(size_t metric)
{
    return (uint64_t)1 << metric % 64;
}

void client_free(struct client *client, struct collector *collector)
{
    baselines_free(&client->baselines, collector);
    pool_free(&client->pool);
    *client = (struct client){0};
}

void client_fetched(struct client *client, const struct catalog *catalog)
{
    if (!client->unlisted) {
        pool_free(&client->pool);
        client->late_indoms = (struct table){0};
        client->unlisted = pool_alloc(&client->pool, catalog_bitmap_size(catalog), 1);
    }
    memcpy(client->unlisted, catalog->requested, catalog_bitmap_size(catalog));
    client->has_looked_up_names = false;
    client->fetched_at = clock_now();
}

void client_listed(struct client *client, const struct indom *indom)
{
    if (!client->unlisted || client->has_looked_up_names)
        return;
    list_each (metric, &indom->metrics) {
        if (client->unlisted[*metric / 64] & bit_of(*metric)) {
            client->unlisted[*metric / 64] &= ~bit_of(*metric);
            return;
        }
    }
}

void client_leave_catalog(struct client *client, const struct catalog *old)
{
    for (size_t i = 0; client->unlisted && i < old->metrics.count; i++)
        if (client->unlisted[i / 64] & bit_of(i))
            table_add(&client->pool, &client->late_indoms, &old->metrics.at[i].desc.indom,
                      sizeof(pmInDom));
    client->unlisted = NULL;
}

static bool is_unlisted(const struct client *client, const struct indom *indom)
{
    list_each (metric, &indom->metrics)
        if (client->unlisted && client->unlisted[*metric / 64] & bit_of(*metric))
            return true;
    return false;
}

bool client_is_late(const struct client *client, pmInDom id, const struct indom *current)
{
    if (clock_now() >= client->fetched_at + LISTING_NS)
        return false;
    /* Rows go without a new catalog. */
    if (current && current->rows && is_unlisted(client, current))
        return true;
    return table_get(&client->late_indoms, &id, sizeof(id));
}
