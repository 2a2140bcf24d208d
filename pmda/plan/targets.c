/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "plan/targets.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    DEFAULT_WITH_EVENTS = 256,
    DEFAULT_WITH_BPF = 4096
};

size_t targets_limit(const struct cgroup_section *section, bool attributes)
{
    if (section->max_cgroups != DEFAULT_LIMIT)
        return (size_t)section->max_cgroups;
    return attributes ? DEFAULT_WITH_BPF : DEFAULT_WITH_EVENTS;
}

static void omit(struct omission *omission, const struct target *target, enum omission_cause cause,
                 size_t descriptors)
{
    if (!omission->count++)
        *omission = (struct omission){1, target->name, cause, descriptors};
}

static int latest_first(const void *a, const void *b)
{
    const struct target *left = *(struct target *const *)a, *right = *(struct target *const *)b;

    return THREE_WAY(right->finished_at, left->finished_at) ?: THREE_WAY(right, left);
}

/* Finished cgroups take no place from running ones, but only as many again are kept. */
static void limit_section(struct plan *plan, const struct plan_request *request, size_t index)
{
    const struct cgroup_section *section = request->sections->at[index];
    size_t limit = targets_limit(section, request->attributes), running = 0;
    LIST(struct target *) finished = {0};
    struct pool scratch = {0};

    list_each (target, &plan->targets[TARGET_CGROUP]) {
        if (!(target->sections & section->bit))
            continue;
        if (target->finished_at) {
            list_add(&scratch, &finished, target);
        } else if (running++ >= limit) {
            target->sections &= ~section->bit;
            omit(&plan->omissions[index], target, OMITTED_FOR_MAX_CGROUPS, 0);
        }
    }
    if (finished.count > limit)
        list_sort(&finished, latest_first);
    for (size_t i = limit; i < finished.count; i++)
        finished.at[i]->sections &= ~section->bit;
    pool_free(&scratch);
}

static void drop_unchosen(struct plan *plan)
{
    target_list *targets = &plan->targets[TARGET_CGROUP];
    size_t kept = 0;

    list_each (target, targets) {
        if (target->sections)
            targets->at[kept++] = *target;
        else
            plan->cgroups_omitted += !target->finished_at;
    }
    targets->count = kept;
}

void targets_choose(struct plan *plan, const struct plan_request *request)
{
    list_add(&plan->pool, &plan->targets[TARGET_SYSTEM], system_target);
    list_each (target, request->cgroups)
        list_add(&plan->pool, &plan->targets[TARGET_CGROUP], *target);
    for (size_t i = 0; i < request->sections->count; i++)
        limit_section(plan, request, i);
    drop_unchosen(plan);
}

/* A cgroup is counted on all CPUs or on none. */
void targets_fit_descriptors(struct plan *plan, const struct plan_request *request,
                             descriptor_counter *descriptors_for, void *state)
{
    const cgroup_section_list *sections = request->sections;
    size_t used[CGROUP_SECTIONS_MAX] = {0};

    list_each (target, &plan->targets[TARGET_CGROUP]) {
        size_t needed = target->finished_at ? 0 : descriptors_for(state, target->sections);
        bool is_allowed = true, fits = plan->descriptors + needed <= request->max_descriptors;

        for (size_t i = 0; i < sections->count; i++)
            if (target->sections & sections->at[i]->bit)
                is_allowed &= used[i] + needed <= sections->at[i]->max_descriptors;
        for (size_t i = 0; i < sections->count && needed; i++) {
            if (!(target->sections & sections->at[i]->bit))
                continue;
            used[i] += is_allowed ? needed : 0;
            if (!is_allowed || !fits)
                omit(&plan->omissions[i], target,
                     is_allowed ? OMITTED_FOR_OPEN_FILES : OMITTED_FOR_MAX_DESCRIPTORS, needed);
        }
        plan->descriptors_wanted += is_allowed ? needed : 0;
        if (!needed || (is_allowed && fits))
            plan->descriptors += needed;
        else
            target->sections = 0;
    }
    drop_unchosen(plan);
}
