/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/cost.h"

#include <sys/param.h>

#include "collector/private.h"
#include "common/text.h"

/* Below this, the events of a formula miss most of what a program does in a short phase. */
#define POOR_DUTY_CYCLE 0.2

struct tally {
    struct pool scratch;
    struct table by_line;
    struct table groups_by_member; /* on the first CPU that has it */
    struct table seen, group_counts;
};

static void index_groups(struct tally *tally, const struct plan *plan)
{
    struct table layouts = {0};

    list_each (planned, &plan->groups)
        if (table_add(&tally->scratch, &layouts, &planned->layout, sizeof(planned->layout)))
            list_each (member, &planned->layout->members)
                if (!table_get(&tally->groups_by_member, member, sizeof(*member)))
                    table_put(&tally->scratch, &tally->groups_by_member, member, sizeof(*member),
                              (void *)planned);
}

static void add_member(struct tally *tally, struct line_cost *cost, const struct member *member)
{
    const struct planned_group *planned =
        table_get(&tally->groups_by_member, &member, sizeof(member));
    const void *group_key[] = {cost, planned}, *pmu_key[] = {cost, member->pmu};
    size_t *count = table_get_or_add(&tally->scratch, &tally->group_counts, pmu_key,
                                     sizeof(pmu_key), sizeof(*count));

    cost->uses_counters |= member_uses_counter(member);
    if (!planned || !table_add(&tally->scratch, &tally->seen, group_key, sizeof(group_key)))
        return;
    ++*count;
    cost->groups = MAX(cost->groups, *count);
    if (planned->duty_cycle < cost->duty_cycle) {
        cost->duty_cycle = planned->duty_cycle;
        cost->pmu = member->pmu->name;
    }
}

static void add_event(struct tally *tally, const struct plan *plan, const struct event *event)
{
    struct line_cost *cost = table_get(&tally->by_line, &event->origin.line, sizeof(int));
    const struct member *first =
        cost && event->formula ? plan->admissions[event->evsels.at[0].index].member : NULL;
    const void *key[] = {cost, first ? first->first_copy : NULL};

    if (!first)
        return;
    /* Two spellings can be one event, and one spelling an event on each chip. */
    cost->events += table_add(&tally->scratch, &tally->seen, key, sizeof(key));
    list_each (evsel, &event->evsels)
        if (plan->admissions[evsel->index].member)
            add_member(tally, cost, plan->admissions[evsel->index].member);
}

line_cost_list cost_by_line(const struct collector *collector, struct pool *pool)
{
    struct tally tally = {.scratch = {0}};
    line_cost_list costs = {0};

    list_each (choice, &collector->config->metrics.choices) {
        struct line_cost *cost;

        if (table_get(&tally.by_line, &choice->origin.line, sizeof(int)))
            continue;
        cost = pool_new(pool, struct line_cost);
        *cost = (struct line_cost){.origin = choice->origin, .duty_cycle = 1};
        table_put(&tally.scratch, &tally.by_line, &cost->origin.line, sizeof(int), cost);
        list_add(pool, &costs, cost);
    }
    list_each (series, &collector->series->outputs) {
        const struct output *output = (*series)->output;
        struct line_cost *cost = table_get(&tally.by_line, &output->origin.line, sizeof(int));

        if (cost && output->kind == OUTPUT_METRIC && !(*series)->refusal)
            cost->formulas++;
    }
    if (costs.count) {
        index_groups(&tally, collector->plan);
        list_each (event, &collector->events->events)
            add_event(&tally, collector->plan, *event);
    }
    pool_free(&tally.scratch);
    return costs;
}

/* The lines share the counters, so the one with the most groups gets the warning for its PMU. */
void cost_report(const struct collector *collector, struct problems *problems)
{
    struct pool scratch = {0};
    line_cost_list costs = cost_by_line(collector, &scratch), worst = {0};

    list_each (cost, &costs) {
        size_t at = 0;

        if ((*cost)->duty_cycle >= POOR_DUTY_CYCLE)
            continue;
        while (at < worst.count && worst.at[at]->pmu != (*cost)->pmu)
            at++;
        if (at == worst.count)
            list_add(&scratch, &worst, *cost);
        else if ((*cost)->groups > worst.at[at]->groups)
            worst.at[at] = *cost;
    }
    list_each (cost, &worst)
        problem_add(problems, SEVERITY_WARNING, (*cost)->origin,
                    "events on %s will count for only %.2g%% of the time, so the values of "
                    "formulas are poor unless the work is steady or the interval long; choose "
                    "fewer, starting with this line, which takes %s",
                    (*cost)->pmu, 100 * (*cost)->duty_cycle,
                    text_count(&scratch, (*cost)->events, "event"));
    pool_free(&scratch);
}
