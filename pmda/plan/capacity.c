/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/capacity.h"

#include <linux/perf_event.h>
#include <stdlib.h>

static int rank(const struct member *member)
{
    if (member->must_lead)
        return 0;
    return member->counter_class == COUNTER_NONE ? 2 : 1;
}

static int by_rank(const void *a, const void *b)
{
    const struct member *left = *(struct member *const *)a, *right = *(struct member *const *)b;

    return THREE_WAY(rank(left), rank(right)) ?: THREE_WAY(left->position, right->position);
}

void members_sort(member_list *members)
{
    list_sort(members, by_rank);
}

/* A pinned event that the kernel will not open beside the earlier ones holds no counter. */
static void hold(struct capacity *capacity, struct member member)
{
    const struct fit_test *fit_test = capacity->fit_test;
    struct member *unpinned = pool_new(capacity->scratch, struct member);

    *unpinned = member;
    unpinned->key.encoding.flags &= (uint16_t) ~(ENCODING_PINNED | ENCODING_EXCLUSIVE);
    list_add(capacity->scratch, &capacity->held, unpinned);
    if (fit_test->fits(fit_test->state, &capacity->held, capacity->cpu) != 0)
        capacity->held.count--;
}

void capacity_hold_if_pinned(struct capacity *capacity, const struct member *member)
{
    if (member_is_pinned(member) && member_uses_counter(member))
        hold(capacity, *member);
}

void capacity_hold_watchdog(struct capacity *capacity)
{
    const struct pmu *pmu = capacity->pmu;
    struct encoding cycles = {.type = PERF_TYPE_HARDWARE, .config = {PERF_COUNT_HW_CPU_CYCLES}};

    if (!pmu_has(pmu, PMU_WATCHDOG))
        return;
    if (pmu->has_cpus && !pmu_has(pmu, PMU_NO_EXTENDED_TYPE))
        cycles.config[0] |= (uint64_t)pmu->type << 32;
    hold(capacity,
         (struct member){.key = {.pmu = pmu->id, .encoding = cycles}, .name = "nmi_watchdog"});
}

bool capacity_fits(struct capacity *capacity, const member_list *members)
{
    const struct fit_test *fit_test = capacity->fit_test;
    member_list *trial = &capacity->trial;
    unsigned counters = 0, leaders = 0;

    if (members->count + capacity->held.count > capacity->pmu->group_max)
        return false;
    trial->count = 0;
    list_each (member, members) {
        if (member_stands_alone(*member) && members->count > 1)
            return false;
        counters += member_uses_counter(*member);
        leaders += (*member)->must_lead;
        list_add(capacity->scratch, trial, *member);
    }
    /* There is only one slots counter. */
    if (leaders > 1 || (capacity->limit && counters > capacity->limit))
        return false;
    if (pmu_has(capacity->pmu, PMU_UNLIMITED))
        return true;
    members_sort(trial);
    list_each (held, &capacity->held)
        list_add(capacity->scratch, trial, *held);
    capacity->trials++;
    return fit_test->fits(fit_test->state, trial, capacity->cpu) == 0;
}
