/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the series of a formula, of its total, and of its threshold. */
#include "collector/builder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "collector/formula.h"
#include "common/hash.h"
#include "event/scope.h"
#include "machine/literals.h"

static uint64_t input_key(const struct builder *builder, const struct output *output,
                          bool tells_copies_apart)
{
    uint64_t key = hash_text(output->instances ? output->instances->text : "") + output->target;

    key = key * 31 + hash_text(output->indom_key ?: "") + output->sections;
    list_each (operand, &output->operands) {
        const struct admission *admission =
            &builder->collector->plan->admissions[operand->evsel->index];
        struct member_key member =
            admission->member ? admission->member->key
                              : (struct member_key){operand->evsel->pmu->id, ~admission->result,
                                                    operand->evsel->encoding};

        if (admission->member && !tells_copies_apart)
            member.copy = 0;
        key = hash_bytes(key, &member, sizeof(member));
        key = hash_bytes(key, &operand->factor, sizeof(operand->factor));
        key = hash_bytes(key, operand->evsel->cpus->at,
                         operand->evsel->cpus->count * sizeof(struct event_cpu));
    }
    return key;
}

static void list_counters(struct builder *builder, struct input *input)
{
    const struct counter **next;

    list_each (value, &input->series.values)
        input->term_count += value->term_count;
    next = pool_alloc(&builder->set->value_pool, input->term_count, sizeof(*next));
    input->counters = next;
    input->only_factor = input->output.operands.at->factor;
    list_each (value, &input->series.values) {
        if (value->term_count != 1 || value->terms->factor != input->only_factor)
            input->only_factor = 0;
        for (size_t i = 0; i < value->term_count; i++)
            *next++ = value->terms[i].counter;
    }
}

/* A row's cell stands for a counter on each CPU. */
static void count_counters(struct input *input)
{
    size_t of_row = 0;

    list_each (operand, &input->output.operands)
        of_row += operand->evsel->cpus->count;
    for (size_t i = 0; i < input->room; i++)
        input->counters_summed[i] =
            input->series.row_sum ? (double)of_row : input->series.values.at[i].term_count;
}

void input_make_room(struct input *input, struct pool *pool, size_t values)
{
    enum {
        ARRAYS = 5
    };
    struct increases *increases = &input->increases;

    if (increases->counts && values <= input->room)
        return;
    if (increases->counts)
        pool_return(pool, increases->counts, ARRAYS * input->room * sizeof(double));
    input->room = MAX(values, 2 * input->room);
    *increases =
        (struct increases){.counts = pool_alloc(pool, ARRAYS * input->room, sizeof(double))};
    increases->duty_cycles = increases->counts + input->room;
    increases->seconds = increases->duty_cycles + input->room;
    input->counters_summed = increases->seconds + input->room;
    input->cpu_seconds = input->counters_summed + input->room;
    count_counters(input);
}

static struct input *input_for(struct builder *builder, const struct output *output)
{
    uint64_t key = input_key(builder, output, true);
    struct input *input = table_get(&builder->set->inputs_by_key, &key, sizeof(key));

    if (input)
        return input;
    input = pool_new(builder->pool, struct input);
    *input = (struct input){.series = {.name = output->name, .output = &input->output},
                            .output = *output,
                            .key = key,
                            .events_key = input_key(builder, output, false),
                            .index = builder->set->inputs.count};
    sums_build(builder, &input->series);
    if (input->series.row_sum)
        input->term_count = input->series.row_sum->terms.count;
    else
        list_counters(builder, input);
    input_make_room(input, &builder->set->value_pool,
                    input->series.row_sum ? 1 : input->series.values.count);
    list_add(builder->pool, &builder->set->inputs, input);
    table_put(builder->pool, &builder->set->inputs_by_key, &input->key, sizeof(key), input);
    return input;
}

/* Moves `at` on to the instance's value, if there is one. Values are in the instances' order. */
static bool seek(const struct series *series, const struct instance *instance, size_t *at)
{
    while (*at < series->values.count &&
           series->values.at[*at].instance->position < instance->position)
        ++*at;
    return *at < series->values.count && series->values.at[*at].instance == instance;
}

static void find_instances(struct builder *builder, struct part *part)
{
    size_t inputs = part->source->program.inputs.count;
    size_t *at = pool_alloc(&builder->scratch, inputs, sizeof(*at));

    list_each (value, &part->inputs[0].input->series.values) {
        bool everywhere = true;

        for (size_t i = 0; i < inputs; i++)
            everywhere &= seek(&part->inputs[i].input->series, value->instance, &at[i]);
        if (everywhere)
            list_add(builder->pool, &part->instances, value->instance);
    }
    for (size_t i = 0; i < inputs; i++) {
        const struct series *series = &part->inputs[i].input->series;
        unsigned *positions;

        if (series->values.count == part->instances.count)
            continue;
        positions = pool_alloc(builder->pool, part->instances.count, sizeof(*positions));
        part->inputs[i].positions = positions;
        at[i] = 0;
        list_each (instance, &part->instances) {
            seek(series, *instance, &at[i]);
            *positions++ = (unsigned)at[i];
        }
    }
}

/* An uncore counter stands for all the CPUs that it serves. */
static void add_cpus(struct pool *pool, const struct topology *topology,
                     const struct counter *counter, const struct pmu *pmu, struct idset *cpus)
{
    int own = (int)counter->details->key.instance_cpu;
    struct idset served = {0};

    if (pmu->has_cpumask)
        served = uncore_cpus_served(pool, &pmu->instances, topology, own);
    else
        idset_add(pool, &served, (uint64_t)own, (uint64_t)own);
    list_each (range, &served.ranges)
        idset_add(pool, cpus, range->first, range->last);
}

static const struct pmu *pmu_of(const struct part_input *each)
{
    return each->input->output.operands.at[0].evsel->pmu;
}

/* The CPUs behind one instance: those of its narrowest input. */
static struct idset cpus_of(struct builder *builder, struct pool *pool, const struct part *part,
                            size_t position)
{
    const struct topology *topology = &builder->collector->machine.topology;
    const struct part_input *narrowest = part->inputs;
    const struct instance_value *value;
    struct idset cpus = {0};

    if (!part->source->program.inputs.count)
        return topology->online;
    if (narrowest->input->series.row_sum) {
        list_each (operand, &narrowest->input->output.operands)
            list_each (event_cpu, operand->evsel->cpus)
                idset_add(pool, &cpus, (uint64_t)event_cpu->cpu, (uint64_t)event_cpu->cpu);
        return cpus;
    }
    for (size_t i = part->source->program.inputs.count; i-- > 0;)
        if (!pmu_of(&part->inputs[i])->has_cpumask)
            narrowest = &part->inputs[i];
    /* One counter for the machine, or one for a chip of POWER's, belongs to no CPUs of its own. */
    if (scope_of_operands(&builder->collector->machine, &narrowest->input->output.operands) >
        SCOPE_SOCKET)
        return topology->online;
    value = &narrowest->input->series.values
                 .at[narrowest->positions ? narrowest->positions[position] : position];
    for (size_t i = 0; i < value->term_count; i++)
        if (!i || value->terms[i].counter->details->key.instance_cpu !=
                      value->terms[i - 1].counter->details->key.instance_cpu)
            add_cpus(pool, topology, value->terms[i].counter, pmu_of(narrowest), &cpus);
    return cpus;
}

static void count_literals(struct builder *builder, struct part *part)
{
    const struct topology *topology = &builder->collector->machine.topology;
    struct pool scratch = {0};
    struct idset all = {0};

    if (!program_has_step(&part->source->program, EXPR_LITERAL))
        return;
    part->literals = pool_alloc(builder->pool, part->instances.count + 1, sizeof(*part->literals));
    for (size_t i = 0; i < part->instances.count; i++) {
        struct idset cpus = cpus_of(builder, &scratch, part, i);

        literals_count(topology, &cpus, part->literals[i]);
        list_each (range, &cpus.ranges)
            idset_add(&scratch, &all, range->first, range->last);
    }
    literals_count(topology, &all, part->literals[part->instances.count]);
    pool_free(&scratch);
}

/* Returns NULL, or why the kernel will not count the part. */
static const char *build_part(struct builder *builder, const struct output *output,
                              const struct formula *formula, struct part *part)
{
    static const struct instance machine = {.name = "machine", .cpu = NO_CPU};
    const struct program *program = &part->source->program;
    const struct series *refused = NULL;

    part->inputs = pool_alloc(builder->pool, program->inputs.count, sizeof(*part->inputs));
    for (size_t i = 0; i < program->inputs.count; i++) {
        const struct formula_input *source = program->inputs.at[i];
        struct input *input =
            input_for(builder, &(struct output){.kind = output->kind,
                                                .target = output->target,
                                                .sections = output->sections,
                                                .name = source->name,
                                                .operands = source->operands,
                                                .instances = part->source->instances,
                                                .indom_key = formula->indom_key});

        part->inputs[i].input = input;
        if (input->series.refusal && (!refused || refused->refusal_is_anothers))
            refused = &input->series;
    }
    if (refused)
        return pool_printf(builder->pool, "%s: %s", refused->name, refused->refusal);
    /* Every row may run on the same CPUs, so one instance stands for all. */
    if (program->inputs.count && output->target == TARGET_SYSTEM)
        find_instances(builder, part);
    else
        list_add(builder->pool, &part->instances, &machine);
    count_literals(builder, part);
    return NULL;
}

struct placed_value {
    const struct instance *instance;
    unsigned *position;
};

static int by_instance(const void *a, const void *b)
{
    return THREE_WAY(((const struct placed_value *)a)->instance->position,
                     ((const struct placed_value *)b)->instance->position);
}

/* The CPUs of two core types can alternate. */
static void add_values(struct builder *builder, struct series *series)
{
    struct computation *computation = series->computation;
    LIST(struct placed_value) values = {0};
    struct pool scratch = {0};

    list_each (part, &computation->parts)
        list_each (instance, &part->instances)
            list_add(&scratch, &values, {*instance, NULL});
    computation->positions = pool_alloc(builder->pool, values.count, sizeof(unsigned));
    for (size_t i = 0; i < values.count; i++)
        values.at[i].position = &computation->positions[i];
    list_sort(&values, by_instance);
    series->values.room = values.count;
    series->values.at = pool_alloc(builder->pool, values.count, sizeof(*series->values.at));
    list_each (value, &values) {
        *value->position = (unsigned)series->values.count;
        list_add(builder->pool, &series->values,
                 {.instance = value->instance, .instance_id = value->instance->id});
    }
    pool_free(&scratch);
}

/* The formulas of two core types are not to be averaged, so each has a total of its own. */
static struct series *total_of(struct builder *builder, const struct series *series,
                               const struct formula *formula)
{
    struct series *total = pool_new(builder->pool, struct series);
    struct computation *computation = pool_new(builder->pool, struct computation);

    *computation = *series->computation;
    computation->is_total = true;
    computation->has_no_value = formula->total_has_no_value;
    *total = (struct series){.name = formula->total_name,
                             .output = series->output,
                             .computation = computation,
                             .indom_key = formula->parts.at[0].core ? "formula:core types" : NULL};
    list_each (part, &computation->parts) {
        const struct pmu *core = part->source->core;
        struct instance *instance = core ? pool_new(builder->pool, struct instance) : NULL;

        if (core)
            *instance = (struct instance){(int)(hash_text(core->name) % INT32_MAX), core->name,
                                          NO_CPU, core->id};
        list_add(builder->pool, &total->values,
                 {.instance = instance, .instance_id = core ? instance->id : NO_INSTANCE});
    }
    return total;
}

static void build(struct builder *builder, struct series *series, const struct formula *formula)
{
    const struct output *output = series->output;
    struct computation *computation = pool_new(builder->pool, struct computation);
    const char *refusal = NULL;

    computation->is_scaled = formula == output->formula;
    list_each (source, &formula->parts) {
        struct part part = {.source = source};
        const char *error = build_part(builder, output, formula, &part);

        if (!error)
            list_add(builder->pool, &computation->parts, part);
        refusal = refusal ?: error;
    }
    if (!computation->parts.count) {
        series->refusal = refusal;
        return;
    }
    series->computation = computation;
    series->row_sum = row_sum_new(builder, output);
    series->by_cpu = output->target == TARGET_SYSTEM && !formula->indom_key;
    series->indom_key = formula->indom_key ?: target_rules(output->target)->indom_key;
    if (!series->indom_key)
        series->indom_key = ALL_CPUS_INDOM;
    add_values(builder, series);
    if (formula->total_name)
        series->total = total_of(builder, series, formula);
}

void formulas_build(struct builder *builder, struct series *series)
{
    const struct formula *formula = series->output->formula;
    struct series *threshold;

    build(builder, series, formula);
    if (series->refusal || !formula->threshold)
        return;
    threshold = pool_new(builder->pool, struct series);
    *threshold = (struct series){.name = series->name, .output = series->output};
    build(builder, threshold, formula->threshold);
    series->threshold = threshold->refusal ? NULL : threshold;
}
