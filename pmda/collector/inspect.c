/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/inspect.h"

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

layout_summary_list inspect_layouts(const struct collector *collector, struct pool *pool)
{
    const struct plan *plan = collector->plan;
    layout_summary_list summaries = {0};
    struct table by_key = {0};

    list_each (planned, &plan->groups) {
        struct layout_summary *summary;
        const char *key;

        /* Every target of a kind has the same groups. */
        if (planned->target != plan->targets[planned->target->kind].at)
            continue;
        key = pool_printf(pool, "%p %g", (const void *)planned->layout, planned->duty_cycle);
        if (!(summary = table_get_text(&by_key, key))) {
            summary = summarise(collector, pool, planned);
            table_put_text(pool, &by_key, key, summary);
            list_add(pool, &summaries, summary);
        }
        list_add(pool, &summary->cpus, planned->event_cpu);
    }
    return summaries;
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
