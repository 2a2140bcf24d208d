/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What one PMU can count at once on one CPU, beside the events that hold its counters for good. */
#pragma once

#include "plan/plan.h"

struct capacity {
    struct pool *scratch;
    const struct fit_test *fit_test;
    const struct pmu *pmu;
    int cpu;
    unsigned limit;   /* the counter limit, or 0 */
    member_list held; /* the pinned events, as unpinned copies that can join a trial group */
    member_list trial;
    size_t trials; /* how often the kernel has been asked */
};

/* Allows for a member if it is pinned. */
void capacity_hold_if_pinned(struct capacity *capacity, const struct member *member);
/* Allows for the NMI watchdog's event, if the PMU is one that it uses. */
void capacity_hold_watchdog(struct capacity *capacity);
/* Whether the members, in any order, could all run at once. */
bool capacity_fits(struct capacity *capacity, const member_list *members);

/* Puts slots first, and software last, so that the leader is one that the kernel accepts. */
void members_sort(member_list *members);
