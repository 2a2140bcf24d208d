/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/client.h"

#include "common/clock.h"
#include "metrics/former.h"

struct late_listing {
    pmInDom indom;
    uint64_t until;
};

static uint64_t bit_of(size_t metric)
{
    return (uint64_t)1 << metric % 64;
}

void client_fetched(struct client *client, const struct catalog *catalog, const uint32_t *metrics,
                    size_t count)
{
    if (!client->unlisted)
        client->unlisted =
            pool_alloc(&client->pool, catalog->metrics.count / 64 + 1, sizeof(uint64_t));
    for (size_t i = 0; i < count; i++)
        client->unlisted[metrics[i] / 64] |= bit_of(metrics[i]);
    client->fetched_at = clock_now();
}

void client_listed(struct client *client, const struct indom *indom)
{
    list_each (metric, &indom->metrics) {
        if (client->unlisted && client->unlisted[*metric / 64] & bit_of(*metric)) {
            client->unlisted[*metric / 64] &= ~bit_of(*metric);
            return;
        }
    }
}

static void add_late(struct client *client, struct late_listing listing, uint64_t now)
{
    struct late_listing *kept;

    if (listing.until <= now || table_get(&client->late_by_indom, &listing.indom, sizeof(pmInDom)))
        return;
    kept = pool_new(&client->pool, struct late_listing);
    *kept = listing;
    list_add(&client->pool, &client->late, kept);
    table_put(&client->pool, &client->late_by_indom, &kept->indom, sizeof(pmInDom), kept);
}

void client_leave_catalog(struct client *client, const struct catalog *old)
{
    struct client was = *client;
    uint64_t now = clock_now();

    *client =
        (struct client){.known = was.known, .is_root = was.is_root, .pauses_seen = was.pauses_seen};
    for (size_t i = 0; was.unlisted && i < old->metrics.count; i++)
        if (was.unlisted[i / 64] & bit_of(i) && old->metrics.at[i].indom)
            add_late(client,
                     (struct late_listing){old->metrics.at[i].desc.indom,
                                           was.fetched_at + LATE_LISTING_NS},
                     now);
    list_each (listing, &was.late)
        add_late(client, **listing, now);
    pool_free(&was.pool);
}

bool client_is_late(const struct client *client, pmInDom indom)
{
    const struct late_listing *listing = table_get(&client->late_by_indom, &indom, sizeof(indom));

    return listing && clock_now() < listing->until;
}
