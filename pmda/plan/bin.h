/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Groups in the making, for pack.c and rotation.c. */
#pragma once

#include "plan/capacity.h"

/* What an item or a bin needs. */
struct load {
    unsigned size;        /* events */
    unsigned general;     /* general-purpose counters */
    unsigned counters;    /* those and the fixed ones */
    unsigned lone_events; /* pinned or exclusive, and so alone in their groups */
};

/* Members that stay together: one event, an explicit or weak group, or slots and its events. */
struct pack_item {
    member_list members;
    struct load load;
    bool packed;
    unsigned visit; /* the last search that moved it */
};

typedef LIST(struct pack_item *) item_list;

/* A group being filled. */
struct bin {
    item_list items;
    struct load load;
};

typedef LIST(struct bin) bin_list;

void bin_put(struct pool *pool, struct bin *bin, struct pack_item *item);
void bin_take_out(struct bin *bin, size_t index);
void bin_replace(struct bin *bin, size_t index, struct pack_item *item);
/* A bin of one item always fits, since an item cannot be split. */
bool bin_fits(struct capacity *capacity, const struct bin *bin);
struct group_layout bin_layout(struct pool *pool, const struct bin *bin);
