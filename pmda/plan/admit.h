/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The planner's first step: which events can be counted at all, and as which members. */
#pragma once

#include "plan/plan.h"

struct admitted {
    member_list members;      /* by position */
    size_t spare_descriptors; /* that the system-wide ones leave */
};

/* Fills in the plan's admissions, and descriptors_wanted with what the refused ones would take. */
struct admitted admit_events(struct plan *plan, const struct plan_request *request,
                             struct pool *scratch);
