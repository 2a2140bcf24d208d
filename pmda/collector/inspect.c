/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/inspect.h"

#include <errno.h>
#include <stdio.h>

#include "collector/refusal.h"

static struct layout_summary *summarise(const struct collector *collector, struct pool *pool,
                                        const struct planned_group *planned)
{
    const member_list *members = &planned->layout->members;
    struct layout_summary *summary = pool_new(pool, struct layout_summary);

    summary->pmu = members->at[0]->pmu->name;
    summary->target = planned->target->kind;
    summary->duty_cycle = planned->duty_cycle;
    list_each (member, members) {
        const struct counter *counter = monitor_counter(
            &collector->monitor, *member, planned->event_cpu.instance_cpu, planned->target);

        if (!counter->details->error) {
            list_add(pool, &summary->names, (*member)->name);
            summary->uses[(*member)->counter_class]++;
        }
    }
    return summary;
}

/* The kernel can refuse a single cgroup, whose CPUs must then not be shown as the others'. */
static bool is_counted(const struct collector *collector, const struct planned_group *planned)
{
    if (planned->target->kind != TARGET_CGROUP)
        return true;
    return monitor_counter(&collector->monitor, planned->layout->members.at[0],
                           planned->event_cpu.instance_cpu, planned->target)
               ->details->error != EACCES;
}

layout_summary_list inspect_layouts(const struct collector *collector, struct pool *pool)
{
    layout_summary_list summaries = {0};
    struct table by_key = {0};

    list_each (planned, &collector->plan->groups) {
        const char *name = planned->target->name;
        struct layout_summary *summary;
        char key[64];

        if (!is_counted(collector, planned))
            continue;
        snprintf(key, sizeof(key), "%p %g", (const void *)planned->layout, planned->duty_cycle);
        if (!(summary = table_get_text(&by_key, key))) {
            summary = summarise(collector, pool, planned);
            table_put_text(pool, &by_key, pool_copy(pool, key), summary);
            list_add(pool, &summaries, summary);
        }
        /* A target's groups come together, and the first cgroup's CPUs stand for the others'. */
        if (summary->target == TARGET_CGROUP &&
            (!summary->cgroups.count || *list_last(&summary->cgroups) != name))
            list_add(pool, &summary->cgroups, name);
        if (summary->cgroups.count <= 1)
            list_add(pool, &summary->cpus, planned->event_cpu);
    }
    return summaries;
}

unsigned inspect_rotation(const struct collector *collector, const layout_summary_list *layouts)
{
    list_each (layout, layouts) {
        const struct pmu *pmu = machine_pmu(&collector->machine, (*layout)->pmu);

        if ((*layout)->duty_cycle < 1 && pmu && pmu_has(pmu, PMU_CORE))
            return collector->config->rotation_ms ?: pmu->rotation_ms;
    }
    return 0;
}

text_list inspect_attributed(const struct collector *collector, struct pool *pool)
{
    text_list names = {0};
    struct table seen = {0};

    /* On a hybrid CPU an event is a member for each core type. */
    list_each (member, &collector->plan->columns)
        if (collector->plan->uses_bpf && table_add_text(pool, &seen, (*member)->name))
            list_add(pool, &names, (*member)->name);
    return names;
}

struct event_sample inspect_event(struct collector *collector, struct pool *pool,
                                  const struct event *event)
{
    struct event_sample sample = {.valid = true};
    counter_list counters = {0};

    list_each (evsel, &event->evsels) {
        list_each (event_cpu, evsel->cpus) {
            struct counter *counter;

            admission_on(collector, evsel, event_cpu->instance_cpu, &system_target, &counter);
            if (!counter || !counter->group)
                continue;
            monitor_want(&collector->monitor, counter->group);
            list_add(pool, &counters, counter);
            list_add(pool, &sample.cpus, *event_cpu);
        }
    }
    collector_read(collector);
    list_each (counter, &counters) {
        sample.total += counter_real_total(*counter);
        sample.valid &= (*counter)->state == TOTAL_CURRENT || (*counter)->state == TOTAL_UNMOVED;
        sample.multiplexed |= group_is_multiplexed((*counter)->group);
    }
    sample.identity = counters.count ? counters.at[0] : NULL;
    return sample;
}
