/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The system-wide groups as series of their own, named PMU/cpuN/K. */
#include "collector/builder.h"

#include "common/hash.h"
#include "common/text.h"

enum {
    NAMES_SHOWN = 64
};

static const char *members_of(struct builder *builder, const struct group *group)
{
    struct pool scratch = {0};
    text_list names = {0};
    const char *text;

    for (size_t i = 0; i < group->size; i++)
        if (group->members[i].counter)
            list_add(&scratch, &names, group->members[i].counter->details->name);
    text = text_join(builder->pool, &names, " ", NAMES_SHOWN);
    pool_free(&scratch);
    return text;
}

static bool share_pmu_and_cpu(const struct group *a, const struct group *b)
{
    return a->pmu == b->pmu && a->event_cpu.instance_cpu == b->event_cpu.instance_cpu;
}

void groups_build(struct builder *builder)
{
    struct series_set *set = builder->set;
    const struct group *previous = NULL;
    struct table taken = {0};
    unsigned number = 0;

    set->group_enabled = (struct series){.name = "group.enabled", .measure = MEASURE_ENABLED};
    set->group_running = (struct series){.name = "group.running", .measure = MEASURE_RUNNING};
    /* The counters are in the plan's order, which keeps the groups of each PMU and CPU together. */
    list_each (counter, &builder->collector->monitor.counters) {
        const struct group *group = (*counter)->group;
        struct instance *instance;
        struct instance_value value = {.term_count = 1};

        if (!group || group->target != TARGET_SYSTEM || group->members[0].counter != *counter)
            continue;
        number = previous && share_pmu_and_cpu(previous, group) ? number + 1 : 0;
        previous = group;
        instance = pool_new(builder->pool, struct instance);
        instance->name = pool_printf(builder->pool, "%s/cpu%d/%u", group->pmu->name,
                                     group->event_cpu.instance_cpu, number);
        instance->id = instance_id(&builder->scratch, &taken, hash_text(instance->name));
        instance->cpu = NO_CPU;
        instance->position = set->groups.count;
        value.instance = instance;
        value.instance_id = instance->id;
        value.terms = pool_new(builder->pool, struct sum_term);
        value.terms->counter = *counter;
        list_add(builder->pool, &set->group_enabled.values, value);
        list_add(builder->pool, &set->group_running.values, value);
        list_add(builder->pool, &set->groups,
                 {group->pmu->name, members_of(builder, group), (unsigned)group->users});
    }
}
