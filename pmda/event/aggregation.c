/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/aggregation.h"

#include <string.h>

#include "event/instances.h"
#include "event/scope.h"

/* One value of [agent] per. Its units are the cores, the sockets or the like. */
struct mode {
    struct resolver *resolver;
    struct pool *pool, scratch;
    enum aggregation aggregation;
    const char *prefix, *indom_key, *template;
    const char **units;       /* by CPU number: the name of the one that it is in */
    struct table pmus_judged; /* whether each counter of a PMU lies within one */
};

static void choose_instances(struct mode *mode)
{
    static const char *const templates[AGGREGATIONS] = {[PER_DIE] = "socket{socket}/die{die}",
                                                        [PER_NODE] = "node{node}",
                                                        [PER_L3] = "socket{socket}/l3_{l3}",
                                                        [PER_CORE_TYPE] = "{core_type}"};
    const char *name = aggregation_name(mode->aggregation);

    mode->prefix = pool_printf(mode->pool, "by.%s.", name);
    mode->template = templates[mode->aggregation];
    mode->indom_key = pool_printf(mode->pool, "by:%s", name);
    /* These share the formulas' indoms, as a derived metric can combine only what shares one. */
    if (mode->aggregation == PER_CORE || mode->aggregation == PER_SOCKET)
        mode->template = scope_template(mode->resolver->machine,
                                        mode->aggregation == PER_CORE ? SCOPE_CORE : SCOPE_SOCKET,
                                        &mode->indom_key);
}

/* False if the kernel does not say which unit some CPU is in. */
static bool name_units(struct mode *mode)
{
    const struct machine *machine = mode->resolver->machine;
    const struct instance_template instances = {.text = mode->template};
    int id;

    mode->units = pool_alloc(&mode->scratch, machine->topology.cpus.count, sizeof(*mode->units));
    idset_each (cpu, &machine->topology.online) {
        mode->units[cpu] = instance_name(&mode->scratch, machine, &instances, NULL,
                                         (struct event_cpu){(int)cpu, (int)cpu}, &id);
        if (!mode->units[cpu])
            return false;
    }
    return true;
}

/* A memory controller's count cannot be split between the NUMA nodes of its socket. */
static bool counters_lie_within_units(struct mode *mode, const struct pmu *pmu)
{
    list_each (instance, &pmu->instances) {
        struct idset cpus =
            uncore_cpus_served(&mode->scratch, &pmu->instances, &mode->resolver->machine->topology,
                               instance->first_cpu);

        idset_each (cpu, &cpus)
            if (strcmp(mode->units[cpu], mode->units[cpus.ranges.at[0].first]) != 0)
                return false;
    }
    return true;
}

static bool pmu_divides(struct mode *mode, const struct pmu *pmu)
{
    bool *divides = table_get(&mode->pmus_judged, &pmu->id, sizeof(pmu->id));

    if (!divides) {
        divides = pool_new(&mode->scratch, bool);
        *divides = counters_lie_within_units(mode, pmu);
        table_put(&mode->scratch, &mode->pmus_judged, &pmu->id, sizeof(pmu->id), divides);
    }
    return *divides;
}

static bool operands_divide(struct mode *mode, const operand_list *operands)
{
    enum scope scope = scope_of_operands(mode->resolver->machine, operands);

    if (!scope_is_within_socket(scope))
        return false;
    if (scope == SCOPE_SOCKET &&
        (mode->aggregation == PER_CORE || mode->aggregation == PER_CORE_TYPE))
        return false;
    list_each (operand, operands)
        if (!pmu_divides(mode, operand->evsel->pmu))
            return false;
    return true;
}

static const struct instance_template *instances_for(struct mode *mode, const struct pmu *core)
{
    struct instance_template *instances = pool_new(mode->pool, struct instance_template);
    bool has_one_core_type = mode->aggregation == PER_CORE || mode->aggregation == PER_CORE_TYPE;

    /* The formulas of two core types are not to be averaged. */
    instances->text = core && !has_one_core_type
                          ? pool_printf(mode->pool, "%s/%s", core->name, mode->template)
                          : mode->template;
    return instances;
}

/* NULL if some of its events do not divide. */
static const struct formula *formula_by_unit(struct mode *mode, const struct formula *whole)
{
    struct formula *formula;

    if (!whole || whole->needs_whole_machine)
        return NULL;
    list_each (part, &whole->parts)
        list_each (input, &part->program.inputs)
            if (!operands_divide(mode, &(*input)->operands))
                return NULL;
    formula = pool_new(mode->pool, struct formula);
    formula->indom_key = mode->indom_key;
    formula->threshold = formula_by_unit(mode, whole->threshold);
    list_each (part, &whole->parts) {
        list_add(mode->pool, &formula->parts, *part);
        list_last(&formula->parts)->instances = instances_for(mode, part->core);
    }
    return formula;
}

static void add_aggregate(struct mode *mode, const struct output *source)
{
    struct output output = *source;

    if (source->formula) {
        if (!(output.formula = formula_by_unit(mode, source->formula)))
            return;
    } else if (operands_divide(mode, &source->operands)) {
        output.instances = instances_for(mode, NULL);
        output.indom_key = mode->indom_key;
    } else {
        return;
    }
    output.name = pool_printf(mode->pool, "%s%s", mode->prefix, source->name);
    output.source = source;
    output.aggregation = mode->aggregation;
    list_add(mode->pool, &mode->resolver->set->aggregates,
             memcpy(pool_new(mode->pool, struct output), &output, sizeof(output)));
}

/* One tree of topdown, or one IPC, over two kinds of core describes neither. */
static bool is_wanted(const struct mode *mode, const struct output *output)
{
    const struct resolver *resolver = mode->resolver;
    bool is_of_bundle = output->kind == OUTPUT_BUNDLE || output->kind == OUTPUT_RATIO;

    if (output->refusal || output->target != TARGET_SYSTEM)
        return false;
    if (resolver->config->per[mode->aggregation])
        return is_of_bundle || output->kind == OUTPUT_METRIC;
    return is_of_bundle && mode->aggregation == PER_CORE_TYPE &&
           machine_is_hybrid(resolver->machine);
}

static void add_mode(struct mode *mode)
{
    const struct config *config = mode->resolver->config;
    struct event_set *set = mode->resolver->set;

    choose_instances(mode);
    if (name_units(mode)) {
        list_each (output, &set->outputs)
            if (is_wanted(mode, *output) && !events_are_full(set))
                add_aggregate(mode, *output);
    } else if (config->per[mode->aggregation]) {
        problem_add(&set->problems, SEVERITY_WARNING, config->per_origin,
                    "the kernel does not say which %s each CPU has, so nothing is served by it; "
                    "take it off the line",
                    aggregation_name(mode->aggregation));
    }
}

void aggregates_add(struct resolver *resolver)
{
    for (int aggregation = 0; aggregation < AGGREGATIONS; aggregation++) {
        struct mode mode = {resolver, &resolver->set->pool,
                            .aggregation = (enum aggregation)aggregation};

        if (resolver->config->per[aggregation] || aggregation == PER_CORE_TYPE)
            add_mode(&mode);
        pool_free(&mode.scratch);
    }
}
