/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/targets.h"

static void omit(struct omission *omission, const struct target *target, enum omission_cause cause,
                 size_t descriptors)
{
    if (!omission->count)
        *omission = (struct omission){0, target->name, cause, descriptors};
    omission->count++;
}

static void drop_unchosen(struct plan *plan)
{
    target_list *targets = &plan->targets[TARGET_CGROUP];
    size_t kept = 0;

    list_each (target, targets) {
        if (target->sections)
            targets->at[kept++] = *target;
        else
            plan->cgroups_omitted++;
    }
    targets->count = kept;
}

void targets_copy(struct plan *plan, const struct plan_request *request)
{
    list_add(&plan->pool, &plan->targets[TARGET_SYSTEM], system_target);
    list_each (target, request->cgroups) {
        struct target copy = *target;

        copy.name = pool_copy(&plan->pool, target->name);
        copy.path = pool_copy(&plan->pool, target->path);
        list_add(&plan->pool, &plan->targets[TARGET_CGROUP], copy);
    }
}

/* `used` is the descriptors that each section's cgroups have asked for so far. */
static bool sections_allow(const cgroup_section_list *sections, const size_t *used,
                           const struct target *target, size_t needed)
{
    for (size_t i = 0; i < sections->count; i++)
        if (target->sections & sections->at[i]->bit &&
            used[i] + needed > sections->at[i]->max_descriptors)
            return false;
    return true;
}

/* A cgroup is counted on all CPUs or on none. */
void targets_fit_descriptors(struct plan *plan, const struct plan_request *request,
                             descriptor_counter *descriptors_for, void *state)
{
    const cgroup_section_list *sections = request->sections;
    size_t used[CGROUP_SECTIONS_MAX] = {0};

    list_each (target, &plan->targets[TARGET_CGROUP]) {
        size_t needed = descriptors_for(state, target->sections);
        bool is_allowed = sections_allow(sections, used, target, needed);
        bool fits = plan->descriptors + needed <= request->max_descriptors;

        if (!needed)
            continue;
        for (size_t i = 0; i < sections->count; i++) {
            if (!(target->sections & sections->at[i]->bit))
                continue;
            if (is_allowed)
                used[i] += needed;
            if (!is_allowed)
                omit(&plan->omissions[i], target, OMITTED_FOR_MAX_DESCRIPTORS, needed);
            else if (!fits)
                omit(&plan->omissions[i], target, OMITTED_FOR_OPEN_FILES, needed);
        }
        if (is_allowed)
            plan->descriptors_wanted += needed;
        if (is_allowed && fits)
            plan->descriptors += needed;
        else
            target->sections = 0;
    }
    drop_unchosen(plan);
}
