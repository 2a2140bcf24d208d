/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One of pmcd's client contexts. */
#pragma once

#include "metrics/baselines.h"
#include "metrics/catalog.h"

struct client {
    bool known, is_root;
    bool has_uid, is_proxy, is_proxy_known;
    uint32_t uid;
    uint64_t pid;
    enum demand demand;
    unsigned pauses_seen; /* the agent's `pauses` when it last fetched perfevent.active */
    struct baselines baselines;
    uint64_t fetched_guarded_at; /* see hold.h */

    /*
     * The rest tells whether a listing of instances is about the last fetch's result. pmlogger may
     * list an indom once for each metric in that, and first once for each new name that it finds.
     */
    struct pool pool;
    uint64_t fetched_at;
    uint64_t *unlisted; /* a bit for each metric of that fetch, until its indom has been listed */
    bool has_looked_up_names; /* since that fetch */
    struct table late_indoms; /* those still unlisted when the catalog was replaced */
};

/* The struct may then be used for another client. */
void client_free(struct client *client, struct collector *collector);
void client_fetched(struct client *client, const struct catalog *catalog);
void client_listed(struct client *client, const struct indom *indom);
void client_leave_catalog(struct client *client, const struct catalog *old);
/*
 * Whether the client may still need the names of instances that have gone since its fetch.
 * `current` is the indom in the present catalog, or NULL.
 */
bool client_is_late(const struct client *client, pmInDom id, const struct indom *current);
