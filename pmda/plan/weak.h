/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The planner's second step: keeps each weak group's events together, as far as they fit. Weak
 * groups that share an event share a group too if they can, and otherwise each has a copy of it.
 */
#pragma once

#include "plan/admit.h"

/* Sets members' weak_group, points some admissions at copies, and lists the plan's splits. */
void weak_groups_form(struct plan *plan, const struct plan_request *request, struct pool *scratch,
                      struct admitted admitted);
