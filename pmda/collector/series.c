/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/builder.h"

#include <limits.h>

#include "collector/refusal.h"
#include "common/hash.h"
#include "event/instances.h"

int instance_id(struct pool *pool, struct table *taken, uint64_t wish)
{
    int id = (int)(wish % INT_MAX);

    while (!table_add(pool, taken, &id, sizeof(id)))
        id = (id + 1) % INT_MAX;
    return id;
}

static void make_instances(struct builder *builder)
{
    const struct series_sources *sources = builder->sources;

    struct table taken = {0};

    builder->cpus =
        pool_alloc(builder->pool, sources->machine->topology.cpus.count, sizeof(struct instance));

    builder->cgroups =
        pool_alloc(builder->pool, sources->plan->cgroup_count, sizeof(struct instance));
    for (size_t i = 0; i < sources->plan->cgroup_count; i++) {
        const char *name = pool_copy(builder->pool, sources->cgroups->list.at[i].name);

        builder->cgroups[i] = (struct instance){
            instance_id(&builder->scratch, &taken, hash_text(name)), name, NO_CPU, i};
    }
}

/* Events on their PMU's own CPUs share a domain with all others on the same CPUs. */
static const char *shared_indom(struct builder *builder, const struct series *series)
{
    struct pool scratch = {0};
    struct idset cpus = {0};
    const char *key = ALL_CPUS_INDOM;

    /* With all its CPUs offline its set is unknown, and the widest domain is right for any. */
    if (series->values.count && series->values.count != builder->sources->events->cpus.count) {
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
    series->by_cpu =
        output->kind != OUTPUT_CGROUP && (!output->variant || instances_are_cpus(output->variant));
    (output->kind == OUTPUT_DERIVED ? derived_build : sums_build)(builder, series);
    builder->set->served[output->kind] += !series->refusal;
    if (output->kind == OUTPUT_CGROUP)
        series->indom_key = CGROUPS_INDOM;
    else if (output->kind == OUTPUT_BUNDLE)
        series->indom_key =
            series->by_cpu ? ALL_CPUS_INDOM : pool_printf(pool, "bundle:%s", output->bundle->name);
    else if (output->kind == OUTPUT_HWCOUNTER && !output->has_cpu_option)
        series->indom_key = shared_indom(builder, series);
    else if (!series->indom_key)
        series->indom_key = pool_printf(pool, OWN_INDOM "%s", series->name);
}

struct series_set *series_build(const struct series_sources *sources)
{
    struct pool first = {0};
    struct series_set *set = pool_new(&first, struct series_set);
    struct builder builder = {.sources = sources, .set = set, .pool = &set->pool};

    set->pool = first;
    set->problems.pool = &set->pool;
    refusals_report(sources, &set->problems);
    make_instances(&builder);
    list_each (output, &sources->events->outputs)
        build_one(&builder, *output);
    groups_build(&builder);
    pool_free(&builder.scratch);
    return set;
}

void series_free(struct series_set *set)
{
    if (set)
        pool_free(&set->pool);
}
