/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Turns an output's operands into one sum of counters for each instance. Each operand gives an
 * addend on each of its CPUs, and the addends are then sorted by instance. For 64 * (reads +
 * writes) by socket, with six memory controllers in each, "socket0" gets twelve terms with a factor
 * of 64.
 */
#include "collector/builder.h"

#include <stdlib.h>
#include <string.h>

#include "collector/refusal.h"
#include "event/instances.h"

/* One operand on one CPU. Its term has no counter if it is a constant, or was refused there. */
struct addend {
    const struct instance *instance;
    size_t position; /* before the sort, which is to be stable */
    struct sum_term term;
    const struct constant *constant;
    const struct event *event; /* NULL for a constant */
};

struct sum {
    struct builder *builder;
    struct series *series;
    struct pool pool;
    LIST(struct addend) addends;
    struct table sections_done;    /* by PMU and CPUs: the sections that add_once() has served */
    bool has_value;                /* for some instance */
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

/* Keeps the first refusal, but prefers a cause to the refusals that follow from it. */
static void note_refusal(struct sum *sum, const struct operand *operand, struct admission admission)
{
    if (admission.result == ADMITTED)
        return;
    if (sum->refused && sum->admission.result != REFUSED_WITH_FORMULA)
        return;
    sum->refused = operand;
    sum->admission = admission;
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

    /* A core type whose CPUs are all offline adds nothing. Its counts so far are carried over. */
    if (operand->evsel->cpus->count)
        list_add(sum->builder->pool, &row_sum->terms,
                 {rows_column(row_sum->rows, plan->admissions[operand->evsel->index].member),
                  operand->factor, sections, done});
}

static bool needs_operand(const struct target *target, section_set sections, section_set done)
{
    return (target->sections & sections) && !(target->sections & done);
}

/* The targets of the sections in `done` have the event already. */
static void add_operand(struct sum *sum, const struct operand *operand, section_set done)
{
    const struct collector *collector = sum->builder->collector;
    const struct output *output = sum->series->output;
    const target_list *targets = plan_group_targets(collector->plan, output->target);
    section_set sections = operand->event->sections & output->sections;

    if (sum->series->row_sum)
        add_row_term(sum, operand, sections, done);
    for (size_t i = 0; i < targets->count; i++) {
        /* Under BPF the rows' only target is the system, whose counters all sections need. */
        if (targets->at[i].kind == output->target &&
            !needs_operand(&targets->at[i], sections, done))
            continue;
        list_each (event_cpu, operand->evsel->cpus) {
            struct addend addend = {.instance = instance_for(sum, operand, *event_cpu, i),
                                    .position = sum->addends.count,
                                    .term.factor = operand->factor,
                                    .event = operand->event};

            note_refusal(sum, operand,
                         admission_on(collector, operand->evsel, event_cpu->instance_cpu,
                                      &targets->at[i], &addend.term.counter));
            list_add(&sum->pool, &sum->addends, addend);
        }
    }
}

/*
 * Each formula that names an event gives the output an operand for it, and so does each section of
 * cgroups. A target takes only the first operand that is counted, or the event would be added to
 * itself.
 */
static void add_once(struct sum *sum, const struct operand *operand)
{
    const struct admission *admission =
        &sum->builder->collector->plan->admissions[operand->evsel->index];
    const void *key[] = {operand->evsel->pmu, operand->evsel->cpus};
    section_set *done =
        table_get_or_add(&sum->pool, &sum->sections_done, key, sizeof(key), sizeof(*done));

    if (!(operand->event->sections & ~*done))
        return;
    /* Another formula's operand may be counted. */
    if (!admission->member && sum->series->output->is_for_formulas)
        return;
    add_operand(sum, operand, *done);
    *done |= operand->event->sections;
}

static bool repeats_one_event(const struct output *output)
{
    return output->is_for_formulas || (output_is_row_total(output) && !output->bundle);
}

static bool is_box(const struct event *event)
{
    return event && event_sums_boxes(event);
}

/*
 * Whether an instance has no value if this event is refused there. A hwcounter's events are
 * alternatives, so the next can serve; but the boxes of one event are all needed.
 */
static bool is_indispensable(const struct output *output, const struct event *event)
{
    return output->kind != OUTPUT_HWCOUNTER || is_box(event);
}

static void collect_terms(struct sum *sum)
{
    const struct output *output = sum->series->output;
    const struct plan *plan = sum->builder->collector->plan;

    list_each (operand, &output->operands) {
        list_each (constant, &operand->event->constants)
            list_add(&sum->pool, &sum->addends,
                     {.instance = cpu_instance(sum->builder, constant->cpu),
                      .position = sum->addends.count,
                      .constant = constant});
        if (!operand->evsel)
            continue;
        note_refusal(sum, operand, plan->admissions[operand->evsel->index]);
        if (repeats_one_event(output))
            add_once(sum, operand);
        else if (plan->admissions[operand->evsel->index].member ||
                 is_indispensable(output, operand->event))
            add_operand(sum, operand, 0);
    }
}

static int by_instance(const void *a, const void *b)
{
    const struct addend *left = a, *right = b;

    return THREE_WAY(left->instance->position, right->instance->position)
               ?: THREE_WAY(left->position, right->position);
}

/* A formula's input keeps the instance, or the total of the others would pass for the machine's. */
static void add_missing_value(struct sum *sum, struct instance_value value)
{
    value.term_count = 0;
    if (output_is_formula(sum->series->output))
        list_add(sum->builder->pool, &sum->series->values, value);
}

/* perfevent.active counts every hwcounter's value, though two may have one counter. */
static void note_shared_counter(struct builder *builder, const struct counter *counter)
{
    if (!table_add(&builder->scratch, &builder->counters_used, &counter, sizeof(counter)))
        builder->set->shared_values++;
}

/* Fills in the value's terms. Returns false if one that it cannot do without was refused. */
static bool take_terms(const struct output *output, const struct addend *addends, size_t count,
                       struct instance_value *value)
{
    for (size_t i = 0; i < count; i++) {
        const struct event *event = addends[i].event;
        bool is_next_box = i > 0 && is_box(event) && event == addends[i - 1].event;

        /* A hwcounter takes only the first event that is counted. */
        if (output->kind == OUTPUT_HWCOUNTER && value->term_count && !is_next_box)
            break;
        if (addends[i].term.counter)
            value->terms[value->term_count++] = addends[i].term;
        else if (is_indispensable(output, event))
            return false;
    }
    return true;
}

/* Takes the addends of one instance. Returns how many of `terms` it used. */
static size_t add_value(struct sum *sum, const struct addend *addends, size_t count,
                        struct sum_term *terms)
{
    struct builder *builder = sum->builder;
    const struct output *output = sum->series->output;
    const struct constant *constant = addends->constant;
    struct instance_value value = {
        .instance = addends->instance, .instance_id = addends->instance->id, .terms = terms};

    if (!take_terms(output, addends, count, &value)) {
        add_missing_value(sum, value);
        return 0;
    }
    if (!constant && !value.term_count)
        return 0;
    if (constant) {
        value.offset = (struct amount){(uint64_t)constant->value, (double)constant->value};
        builder->set->constant_values++;
    }
    if (output->kind == OUTPUT_HWCOUNTER && !output->is_for_formulas && value.term_count)
        note_shared_counter(builder, terms->counter);
    list_add(builder->pool, &sum->series->values, value);
    sum->has_value = true;
    return value.term_count;
}

/* With a count of 0 the total has a name and no value. */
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

/* How many of the sorted addends, from `first` on, have its instance. */
static size_t count_same_instance(const struct sum *sum, size_t first)
{
    const struct addend *addends = sum->addends.at;
    size_t end = first + 1;

    while (end < sum->addends.count && addends[end].instance == addends[first].instance)
        end++;
    return end - first;
}

static size_t count_instances(const struct sum *sum)
{
    size_t count = 0;

    for (size_t i = 0; i < sum->addends.count; i += count_same_instance(sum, i))
        count++;
    return count;
}

struct row_sum *row_sum_new(struct builder *builder, const struct output *output)
{
    struct row_sum *sum;

    if (!target_rules(output->target)->is_instance)
        return NULL;
    sum = pool_new(builder->pool, struct row_sum);
    sum->rows = (struct rows *)collector_rows(builder->collector, output->target);
    return sum;
}

void sums_build(struct builder *builder, struct series *series)
{
    struct sum sum = {.builder = builder, .series = series};
    struct pool *value_pool = &builder->set->value_pool;
    struct sum_term *terms;
    size_t used = 0;

    series->row_sum = row_sum_new(builder, series->output);
    collect_terms(&sum);
    list_sort(&sum.addends, by_instance);
    series->values.room = count_instances(&sum);
    series->values.at = pool_alloc(value_pool, series->values.room, sizeof(*series->values.at));
    terms = pool_alloc(value_pool, sum.addends.count, sizeof(*terms));
    for (size_t i = 0, count; i < sum.addends.count; i += count) {
        count = count_same_instance(&sum, i);
        used += add_value(&sum, &sum.addends.at[i], count, terms + used);
    }
    series->refusal_is_anothers = sum.admission.result == REFUSED_WITH_FORMULA;
    if (sum.refused && !sum.has_value)
        series->refusal =
            refusal_text(builder->pool, builder->collector, sum.refused->evsel, sum.admission);
    else if (series->output->kind == OUTPUT_BUNDLE && !series->output->source)
        add_total(&sum, terms, sum.refused ? 0 : used); /* a part must not pass for the whole */
    pool_free(&sum.pool);
}
