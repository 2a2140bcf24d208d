/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which cgroups are counted, within their sections' limits. The oldest have the first claim. */
#pragma once

#include "plan/plan.h"

size_t targets_limit(const struct cgroup_section *section, bool attributes);
/* Sets the plan's targets, as far as max_cgroups allows. */
void targets_choose(struct plan *plan, const struct plan_request *request);

typedef size_t descriptor_counter(void *state, section_set sections);

/* Leaves out those that lack descriptors, once the system-wide groups have had theirs. */
void targets_fit_descriptors(struct plan *plan, const struct plan_request *request,
                             descriptor_counter *descriptors_for, void *state);
