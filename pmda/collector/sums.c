/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sorts an output's counters into sums, one for each instance. */
#include "collector/builder.h"

#include <stdlib.h>
#include <string.h>

#include "collector/refusal.h"
#include "event/instances.h"

/* One operand on one CPU. Without a counter it is a constant, or else was refused. */
struct item {
    const struct instance *instance;
    size_t position;
    struct sum_term term;
    const struct constant *constant;
    const struct event *event; /* NULL for a constant */
};

struct sum {
    struct builder *builder;
    struct series *series;
    struct pool pool;
    LIST(struct item) items;
    struct table sections_done; /* see add_once() */
    bool has_count;
    const struct operand *refused; /* the first operand that was refused, if any */
    struct admission admission;    /* and why */
};

static const struct instance *cpu_instance(struct builder *builder, int cpu)
{
    struct instance *instance = &builder->cpus[cpu];

    if (!instance->name)
        *instance =
            (struct instance){cpu, pool_printf(builder->pool, "cpu%d", cpu), cpu, (size_t)cpu};
    return instance;
}

static const struct instance *named_instance(struct sum *sum, const struct operand *operand,
                                             struct event_cpu event_cpu)
{
    struct builder *builder = sum->builder;
    const struct output *output = sum->series->output;
    int wanted;
    const char *name = instance_name(&sum->pool, &builder->collector->machine, output->instances,
                                     operand, event_cpu, &wanted)
                           ?: "unknown";
    const char *key = pool_printf(&sum->pool, "%s %s", output->indom_key, name);
    struct instance *instance = table_get_text(&builder->named_instances, key);
    struct table *taken =
        table_get_or_add(&builder->scratch, &builder->named_instance_ids, output->indom_key,
                         strlen(output->indom_key), sizeof(*taken));

    if (!instance) {
        int id = instance_id(&builder->scratch, taken, (uint64_t)wanted);

        instance = pool_new(builder->pool, struct instance);
        *instance = (struct instance){id, pool_copy(builder->pool, name), NO_CPU, (size_t)id};
        table_put_text(&builder->scratch, &builder->named_instances,
                       pool_copy(&builder->scratch, key), instance);
    }
    return instance;
}

static void note_refusal(struct sum *sum, const struct operand *operand, struct admission admission)
{
    if (admission.result != ADMITTED &&
        (!sum->refused || sum->admission.result == REFUSED_WITH_FORMULA)) {
        sum->refused = operand;
        sum->admission = admission;
    }
}

static const struct instance *instance_for(struct sum *sum, const struct operand *operand,
                                           struct event_cpu event_cpu, size_t target_index)
{
    /* Under BPF the system's counters are behind every row. */
    static const struct instance all_rows = {.name = "all", .cpu = NO_CPU};

    if (sum->series->row_sum)
        return sum->builder->collector->plan->uses_bpf ? &all_rows
                                                       : &sum->builder->cgroups[target_index];
    if (!sum->series->output->instances)
        return cpu_instance(sum->builder, event_cpu.instance_cpu);
    return named_instance(sum, operand, event_cpu);
}

static void add_row_term(struct sum *sum, const struct operand *operand, section_set sections,
                         section_set done)
{
    const struct plan *plan = sum->builder->collector->plan;
    struct row_sum *row_sum = sum->series->row_sum;

    /* A core type whose CPUs are all offline adds nothing, and what it had counted is carried over.
     */
    if (operand->evsel->cpus->count)
        list_add(sum->builder->pool, &row_sum->terms,
                 {rows_column(row_sum->rows, plan->admissions[operand->evsel->index].member),
                  operand->factor, sections, done});
}

/* `done` is the sections whose targets have the event already. */
static void add_operand(struct sum *sum, const struct operand *operand, section_set done)
{
    const struct collector *collector = sum->builder->collector;
    const struct output *output = sum->series->output;
    const target_list *targets = plan_group_targets(collector->plan, output->target);
    section_set sections = operand->event->sections & output->sections;

    if (sum->series->row_sum)
        add_row_term(sum, operand, sections, done);
    for (size_t i = 0; i < targets->count; i++) {
        if (targets->at[i].kind == output->target &&
            (!(targets->at[i].sections & sections) || targets->at[i].sections & done))
            continue;
        list_each (event_cpu, operand->evsel->cpus) {
            struct item item = {.instance = instance_for(sum, operand, *event_cpu, i),
                                .position = sum->items.count,
                                .term.factor = operand->factor,
                                .event = operand->event};

            note_refusal(sum, operand,
                         admission_on(collector, operand->evsel, event_cpu->instance_cpu,
                                      &targets->at[i], &item.term.counter));
            list_add(&sum->pool, &sum->items, item);
        }
    }
}

/*
 * Hundreds of formulas may each have an event, and so may several sections of cgroups. For each
 * target the first that is counted stands for them all, so that it is not added to itself.
 */
static void add_once(struct sum *sum, const struct operand *operand)
{
    const struct admission *admission =
        &sum->builder->collector->plan->admissions[operand->evsel->index];
    const void *key[] = {operand->evsel->pmu, operand->evsel->cpus};
    section_set *done =
        table_get_or_add(&sum->pool, &sum->sections_done, key, sizeof(key), sizeof(*done));

    if (!(operand->event->sections & ~*done) ||
        (!admission->member && sum->series->output->is_for_formulas))
        return;
    add_operand(sum, operand, *done);
    *done |= operand->event->sections;
}

static void collect_terms(struct sum *sum)
{
    const struct output *output = sum->series->output;
    const struct plan *plan = sum->builder->collector->plan;

    list_each (operand, &output->operands) {
        list_each (constant, &operand->event->constants)
            list_add(&sum->pool, &sum->items,
                     {.instance = cpu_instance(sum->builder, constant->cpu),
                      .position = sum->items.count,
                      .constant = constant});
        if (!operand->evsel)
            continue;
        note_refusal(sum, operand, plan->admissions[operand->evsel->index]);
        if (output->is_for_formulas || (output_is_row_total(output) && !output->bundle))
            add_once(sum, operand);
        else if (output->kind != OUTPUT_HWCOUNTER || event_sums_boxes(operand->event) ||
                 plan->admissions[operand->evsel->index].member)
            add_operand(sum, operand, 0);
    }
}

static int by_instance(const void *a, const void *b)
{
    const struct item *left = a, *right = b;

    return THREE_WAY(left->instance->position, right->instance->position)
               ?: THREE_WAY(left->position, right->position);
}

/* A formula must know of it, or its total would pass for the whole machine's. */
static size_t add_missing_value(struct sum *sum, struct instance_value value)
{
    value.term_count = 0;
    if (output_is_formula(sum->series->output))
        list_add(sum->builder->pool, &sum->series->values, value);
    return 0;
}

/* Takes the items of one instance. Returns how many terms it used. */
static size_t add_value(struct sum *sum, const struct item *items, size_t count,
                        struct sum_term *terms)
{
    struct builder *builder = sum->builder;
    bool single = sum->series->output->kind == OUTPUT_HWCOUNTER;
    struct instance_value value = {
        .instance = items->instance, .instance_id = items->instance->id, .terms = terms};

    for (size_t i = 0; i < count; i++) {
        bool is_box = items[i].event && event_sums_boxes(items[i].event);

        if (single && value.term_count && !(is_box && items[i].event == items[i - 1].event))
            break;
        if (items[i].term.counter)
            terms[value.term_count++] = items[i].term;
        else if (!single || is_box)
            return add_missing_value(sum, value);
    }
    if (items->constant)
        value.offset =
            (struct amount){(uint64_t)items->constant->value, (double)items->constant->value};
    else if (!value.term_count)
        return 0;
    list_add(builder->pool, &sum->series->values, value);
    sum->has_count = true;
    builder->set->constant_values += items->constant != NULL;
    builder->set->shared_values += single && value.term_count &&
                                   !sum->series->output->is_for_formulas &&
                                   !table_add(&builder->scratch, &builder->counters_used,
                                              &terms->counter, sizeof(terms->counter));
    return value.term_count;
}

/* With no terms the total has a name and no value, as it must when an instance is missing. */
static void add_total(struct sum *sum, struct sum_term *terms, size_t count)
{
    struct pool *pool = sum->builder->pool;
    struct series *series = sum->series, *total = pool_new(pool, struct series);
    const char *bundle = series->output->bundle->name;

    *total = (struct series){.output = series->output, .measure = MEASURE_REAL};
    total->name = pool_printf(pool, "bundle.%s.total%s", bundle, strrchr(series->name, '.'));
    total->help = series->help;
    if (count)
        list_add(pool, &total->values,
                 {.terms = terms, .term_count = (unsigned)count, .instance_id = NO_INSTANCE});
    series->total = total;
}

static size_t count_instances(const struct sum *sum)
{
    size_t count = 0;

    list_each (item, &sum->items)
        count += item == sum->items.at || item->instance != item[-1].instance;
    return count;
}

void sums_build(struct builder *builder, struct series *series)
{
    struct sum sum = {.builder = builder, .series = series};
    struct pool *value_pool = &builder->set->value_pool;
    struct sum_term *terms;
    size_t used = 0;

    series->row_sum = row_sum_new(builder, series->output);
    collect_terms(&sum);
    list_sort(&sum.items, by_instance);
    series->values.room = count_instances(&sum);
    series->values.at = pool_alloc(value_pool, series->values.room, sizeof(*series->values.at));
    terms = pool_alloc(value_pool, sum.items.count, sizeof(*terms));
    for (size_t i = 0, count; i < sum.items.count; i += count) {
        const struct item *first = &sum.items.at[i];

        for (count = 1; i + count < sum.items.count && first[count].instance == first->instance;)
            count++;
        used += add_value(&sum, first, count, terms + used);
    }
    series->refusal_is_anothers = sum.admission.result == REFUSED_WITH_FORMULA;
    if (sum.refused && !sum.has_count)
        series->refusal =
            refusal_text(builder->pool, builder->collector, sum.refused->evsel, sum.admission);
    else if (series->output->kind == OUTPUT_BUNDLE && !series->output->source)
        add_total(&sum, terms, sum.refused ? 0 : used);
    pool_free(&sum.pool);
}
