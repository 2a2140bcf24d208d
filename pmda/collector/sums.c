/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sorts an output's counters into cells, one for each instance. */
#include "collector/builder.h"

#include <stdlib.h>
#include <string.h>

#include "collector/refusal.h"
#include "event/instances.h"

/* One operand in one place. Without a counter it is a constant, or else was refused. */
struct item {
    const struct instance *instance;
    size_t order;
    struct sum_term term;
    const struct constant *constant;
};

struct sum {
    struct builder *builder;
    struct series *series;
    struct pool pool;
    LIST(struct item) items;
    const struct operand *refused; /* the first that was */
    struct admission admission;
};

static const struct instance *cpu_instance(struct builder *builder, int cpu)
{
    struct instance *instance = &builder->cpus[cpu];

    if (!instance->name)
        *instance =
            (struct instance){cpu, pool_printf(builder->pool, "cpu%d", cpu), cpu, (size_t)cpu};
    return instance;
}

static const struct instance *unit_instance(struct sum *sum, const struct operand *operand,
                                            struct event_cpu event_cpu)
{
    struct builder *builder = sum->builder;
    const struct output *output = sum->series->output;
    int wish;
    const char *name = instance_name(&sum->pool, builder->sources->machine, output->variant,
                                     operand, event_cpu, &wish)
                           ?: "unknown";
    const char *key = pool_printf(&sum->pool, "%s %s", output->bundle->name, name);
    struct instance *instance = table_get_text(&builder->units, key);
    struct table *taken = table_get_text(&builder->unit_ids, output->bundle->name);

    if (!taken) {
        taken = pool_new(&builder->scratch, struct table);
        table_put_text(&builder->scratch, &builder->unit_ids, output->bundle->name, taken);
    }
    if (!instance) {
        int id = instance_id(&builder->scratch, taken, (uint64_t)wish);

        instance = pool_new(builder->pool, struct instance);
        *instance = (struct instance){id, pool_copy(builder->pool, name), NO_CPU, (size_t)id};
        table_put_text(&builder->scratch, &builder->units, pool_copy(&builder->scratch, key),
                       instance);
    }
    return instance;
}

static void note_refusal(struct sum *sum, const struct operand *operand, struct admission admission)
{
    if (admission.result != ADMITTED && !sum->refused) {
        sum->refused = operand;
        sum->admission = admission;
    }
}

static void add_operand(struct sum *sum, const struct operand *operand, size_t cgroup_index)
{
    struct builder *builder = sum->builder;
    const struct series_sources *sources = builder->sources;
    bool per_cgroup = sum->series->output->kind == OUTPUT_CGROUP;

    list_each (event_cpu, operand->evsel->cpus) {
        struct item item = {.order = sum->items.count, .term.factor = operand->factor};

        note_refusal(sum, operand,
                     refusal_at(sources, operand->evsel, event_cpu->instance_cpu,
                                per_cgroup ? &sources->cgroups->list.at[cgroup_index] : NULL,
                                &item.term.counter));
        item.instance = per_cgroup            ? &builder->cgroups[cgroup_index]
                        : sum->series->by_cpu ? cpu_instance(builder, event_cpu->instance_cpu)
                                              : unit_instance(sum, operand, *event_cpu);
        list_add(&sum->pool, &sum->items, item);
    }
}

static void collect_terms(struct sum *sum)
{
    const struct output *output = sum->series->output;
    const struct plan *plan = sum->builder->sources->plan;
    size_t rounds = output->kind == OUTPUT_CGROUP ? plan->cgroup_count : 1;

    list_each (operand, &output->operands) {
        /* An event that is listed twice must not be added to itself. */
        if (output->kind == OUTPUT_CGROUP && !output->bundle &&
            operand->event != output->operands.at[0].event)
            continue;
        list_each (constant, &operand->event->constants)
            list_add(
                &sum->pool, &sum->items,
                {cpu_instance(sum->builder, constant->cpu), sum->items.count, {NULL, 0}, constant});
        if (!operand->evsel)
            continue;
        note_refusal(sum, operand, plan->admissions[operand->evsel->index]);
        if (output->kind == OUTPUT_HWCOUNTER && !plan->admissions[operand->evsel->index].member)
            continue;
        for (size_t i = 0; i < rounds; i++)
            add_operand(sum, operand, i);
    }
}

static int by_instance(const void *a, const void *b)
{
    const struct item *left = a, *right = b;

    return THREE_WAY(left->instance->order, right->instance->order)
               ?: THREE_WAY(left->order, right->order);
}

/* Takes the items of one instance. Returns how many addends it used. */
static size_t add_value(struct sum *sum, const struct item *items, size_t count,
                        struct sum_term *terms)
{
    struct builder *builder = sum->builder;
    bool single = sum->series->output->kind == OUTPUT_HWCOUNTER;
    struct instance_value value = {.instance = items->instance, .terms = terms};

    for (size_t i = 0; i < count && !(single && value.term_count); i++) {
        if (items[i].term.counter)
            terms[value.term_count++] = items[i].term;
        else if (!single)
            return 0;
    }
    if (items->constant)
        value.offset =
            (struct amount){(uint64_t)items->constant->value, (double)items->constant->value};
    else if (!value.term_count)
        return 0;
    list_add(builder->pool, &sum->series->values, value);
    builder->set->constants += items->constant != NULL;
    builder->set->shared +=
        single && value.term_count &&
        !table_add(&builder->scratch, &builder->counted, &terms->counter, sizeof(terms->counter));
    return value.term_count;
}

/* With no addends it has a name and no value, as when some instance is missing from it. */
static void add_total(struct sum *sum, struct sum_term *terms, size_t count)
{
    struct pool *pool = sum->builder->pool;
    struct series *series = sum->series, *total = pool_new(pool, struct series);
    const char *bundle = series->output->bundle->name;

    *total = (struct series){.output = series->output, .measure = MEASURE_REAL};
    total->name = pool_printf(pool, "bundle.%s.total%s", bundle, strrchr(series->name, '.'));
    total->help = pool_printf(pool, "%s, for the whole machine", series->help);
    if (count)
        list_add(pool, &total->values, {.terms = terms, .term_count = count});
    series->total = total;
}

void sums_build(struct builder *builder, struct series *series)
{
    struct sum sum = {.builder = builder, .series = series};
    struct sum_term *terms;
    size_t used = 0;

    collect_terms(&sum);
    list_sort(&sum.items, by_instance);
    terms = pool_alloc(builder->pool, sum.items.count, sizeof(*terms));
    for (size_t i = 0, count; i < sum.items.count; i += count) {
        const struct item *first = &sum.items.at[i];

        for (count = 1; i + count < sum.items.count && first[count].instance == first->instance;)
            count++;
        used += add_value(&sum, first, count, terms + used);
    }
    if (sum.refused && !series->values.count)
        series->refusal =
            refusal_text(builder->pool, builder->sources, sum.refused->evsel, sum.admission);
    else if (series->output->kind == OUTPUT_BUNDLE)
        add_total(&sum, terms, sum.refused ? 0 : used);
    pool_free(&sum.pool);
}
