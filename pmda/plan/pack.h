/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Packs the members that one PMU counts on one CPU into groups. */
#pragma once

#include "plan/capacity.h"
#include "plan/weak.h"

struct packing {
    LIST(struct group_layout) layouts;
    unsigned rotating; /* how many of them are not pinned */
    unsigned at_once;  /* this many of those can run side by side, whichever they are */
    const struct group_layout *side_by_side; /* as in struct planned_group */
    weak_group_list split;                   /* in the capacity's scratch pool */
};

/* The members must be distinct, and sorted by position. `weak` is their PMU's. */
struct packing pack(struct pool *pool, const member_list *members, const weak_members_list *weak,
                    struct capacity *capacity);
