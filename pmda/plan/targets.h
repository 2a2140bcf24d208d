/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which cgroups get groups of their own. If descriptors run short, the oldest get them. */
#pragma once

#include "plan/plan.h"

/* Sets the plan's targets: the system, and the request's cgroups. */
void targets_copy(struct plan *plan, const struct plan_request *request);

typedef size_t descriptor_counter(void *state, section_set sections);

/* Leaves out those that lack descriptors, once the system-wide groups have had theirs. */
void targets_fit_descriptors(struct plan *plan, const struct plan_request *request,
                             descriptor_counter *descriptors_for, void *state);
