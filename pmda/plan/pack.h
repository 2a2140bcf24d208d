/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Packs the members that one PMU counts on one CPU into the fewest groups that fit. */
#pragma once

#include "plan/plan.h"

typedef LIST(struct group_layout) layout_list;

/* `limit` is the counter limit. The members must be distinct, and sorted by position. */
layout_list pack(struct pool *pool, const member_list *members, const struct fit_test *fit_test,
                 int cpu, unsigned limit);

/* Puts slots first, and software last, so that the leader is one that the kernel accepts. */
void members_sort(member_list *members);
