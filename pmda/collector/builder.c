/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/builder.h"

#include <string.h>

#include "collector/formula.h"
#include "collector/refusal.h"

static void make_instances(struct builder *builder)
{
    const struct collector *collector = builder->collector;
    const target_list *cgroups = &collector->plan->targets[TARGET_CGROUP];

    builder->cpus =
        pool_alloc(builder->pool, collector->machine.topology.cpus.count, sizeof(struct instance));
    builder->cgroups = pool_alloc(builder->pool, cgroups->count, sizeof(struct instance));
    for (size_t i = 0; i < cgroups->count; i++)
        builder->cgroups[i] =
            (struct instance){cgroups->at[i].instance_id, cgroups->at[i].name, NO_CPU, i};
}

/* Events on their PMU's own CPUs share an indom with all others on the same CPUs. */
static const char *shared_indom(struct builder *builder, const struct series *series)
{
    struct pool scratch = {0};
    struct idset cpus = {0};
    const char *key = ALL_CPUS_INDOM;

    /* If all its CPUs are offline they are unknown, and the indom of all CPUs suits any. */
    if (series->values.count && series->values.count != builder->collector->events->cpus.count) {
        list_each (value, &series->values)
            idset_add(&scratch, &cpus, (uint64_t)value->instance->cpu,
                      (uint64_t)value->instance->cpu);
        key = pool_printf(builder->pool, "%s:%s", key, idset_format(&scratch, &cpus));
    }
    pool_free(&scratch);
    return key;
}

static enum measure measure_of(const struct output *output)
{
    if (output_is_weighted(output))
        return MEASURE_REAL;
    return output->operands.count && output->operands.at[0].factor != 1 ? MEASURE_REAL
                                                                        : MEASURE_WHOLE;
}

static void build_one(struct builder *builder, const struct output *output)
{
    struct pool *pool = builder->pool;
    struct series *series = pool_new(pool, struct series);

    *series = (struct series){.name = output->name,
                              .output = output,
                              .help = output->help,
                              .refusal = output->refusal,
                              .measure = measure_of(output)};
    list_add(pool, &builder->set->outputs, series);
    table_put_text(&builder->scratch, &builder->series_by_output, output->name, series);
    if (series->refusal)
        return;
    series->by_cpu = !target_rules(output->target)->is_instance && !output->instances;
    if (output->kind == OUTPUT_DERIVED)
        derived_build(builder, series);
    else if (output->formula)
        formulas_build(builder, series);
    else
        sums_build(builder, series);
    series->split = splits_explain(builder, output);
    if (!series->refusal && !output->is_for_formulas)
        builder->set->served[output->kind]++;
    builder->set->has_formulas |= series->computation != NULL;
    if (output_is_row_total(output))
        series->indom_key = target_rules(output->target)->indom_key;
    else if (output->kind == OUTPUT_BUNDLE)
        series->indom_key = output->indom_key ?: ALL_CPUS_INDOM;
    else if (output->kind == OUTPUT_HWCOUNTER && !output->has_cpu_option)
        series->indom_key = shared_indom(builder, series);
    else if (!series->indom_key)
        series->indom_key = pool_printf(pool, OWN_INDOM "%s", series->name);
}

/* An aggregate has no state of its own in perfevent.status, which shows that of its source. */
static void build_aggregate(struct builder *builder, const struct output *output)
{
    const struct series *source = table_get_text(&builder->series_by_output, output->source->name);
    struct series *series = pool_new(builder->pool, struct series);

    if (source->refusal)
        return;
    *series = (struct series){.name = output->name,
                              .output = output,
                              .help = output->help,
                              .measure = source->measure,
                              .indom_key = output->indom_key};
    if (output->formula)
        formulas_build(builder, series);
    else
        sums_build(builder, series);
    if (!series->refusal)
        list_add(builder->pool, &builder->set->aggregates, series);
}

static void assign_read_list(void *state, struct series *series)
{
    struct builder *builder = state;
    struct pool scratch = {0};
    struct table seen = {0};
    group_list groups = {0};
    size_t size;

    list_each (value, &series->values) {
        for (size_t i = 0; i < value->term_count; i++) {
            struct group *group = value->terms[i].counter->group;

            if (group && table_add(&scratch, &seen, &group, sizeof(group)))
                list_add(&scratch, &groups, group);
        }
    }
    /* A last entry, which is ignored, so that the key is never empty. */
    list_add(&scratch, &groups, NULL);
    size = groups.count * sizeof(*groups.at);
    if (!(series->reads = table_get(&builder->read_lists, groups.at, size))) {
        groups.at = memcpy(pool_alloc(builder->pool, size, 1), groups.at, size);
        series->reads = pool_new(builder->pool, struct read_list);
        series->reads->groups = (group_list){.at = groups.at, .count = groups.count - 1};
        table_put(&builder->scratch, &builder->read_lists, groups.at, size, series->reads);
    }
    pool_free(&scratch);
}

struct series_set *series_build(const struct collector *collector)
{
    struct pool first = {0};
    struct series_set *set = pool_new(&first, struct series_set);
    struct builder builder = {.collector = collector, .set = set, .pool = &set->pool};

    set->pool = first;
    set->problems.pool = &set->pool;
    refusals_report(collector, &set->problems);
    splits_report(&builder);
    make_instances(&builder);
    list_each (output, &collector->events->outputs)
        build_one(&builder, *output);
    list_each (output, &collector->events->aggregates)
        build_aggregate(&builder, *output);
    groups_build(&builder);
    series_each(set, assign_read_list, &builder);
    list_each (input, &set->inputs)
        assign_read_list(&builder, &(*input)->series);
    pool_free(&builder.scratch);
    return set;
}
