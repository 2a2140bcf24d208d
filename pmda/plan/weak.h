/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The planner's second step. Weak groups that have an event in common share it if they all fit on
 * the counters together, and otherwise each gets a copy. The packer then ties each one's members
 * together on each CPU.
 *
 * This step ignores the limits that starvation sets, and leaves them to the packer. A limit changes
 * while a counter has missed time, and a value that moved to another copy just then would lose that
 * time or get it twice.
 */
#pragma once

#include "plan/admit.h"

/* A weak group's members on one PMU. */
struct weak_members {
    const struct weak_group *group;
    member_list members;
};

typedef LIST(struct weak_members) weak_members_list;
typedef LIST(const struct weak_group *) weak_group_list;

/* Points some admissions at copies. Returns a weak_members_list for each PMU's id that has any. */
struct table weak_groups_form(struct plan *plan, const struct plan_request *request,
                              struct pool *scratch, struct admitted admitted);
