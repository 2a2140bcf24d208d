/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides on which CPUs an event is opened. */
#include "event/resolver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/hash.h"

/* The answer for one PMU and one way of placing, shared by all the events that ask the same. */
struct placing {
    cpu_map cpus;
    struct idset forbidden; /* CPUs that [agent] cpus keeps it from */
    bool doubled;           /* it was asked for twice on the same counters */
};

struct placer {
    struct resolver *resolver;
    const struct topology *topology;
    const struct pmu *pmu;
    struct placing *placing;
    struct idset instances_used;
    bool keep_doubles;
};

bool cpu_is_allowed(const struct resolver *resolver, int cpu)
{
    return !resolver->config->cpus.ranges.count ||
           idset_has(&resolver->config->cpus, (uint64_t)cpu);
}

static bool is_online(const struct placer *placer, int cpu)
{
    return idset_has(&placer->topology->online, (uint64_t)cpu);
}

static bool is_served(const struct pmu *pmu, int cpu)
{
    return !pmu->has_cpus || idset_has(&pmu->cpus, (uint64_t)cpu);
}

static bool check_allowed(struct placer *placer, int cpu)
{
    if (!cpu_is_allowed(placer->resolver, cpu))
        idset_add(placer->resolver->pool, &placer->placing->forbidden, (uint64_t)cpu,
                  (uint64_t)cpu);
    return cpu_is_allowed(placer->resolver, cpu);
}

static void add_cpu(struct placer *placer, int instance_cpu, int cpu)
{
    list_add(placer->resolver->pool, &placer->placing->cpus, {instance_cpu, cpu});
}

static int first_usable_cpu(const struct placer *placer)
{
    list_each (cpu, &placer->topology->all.cpus)
        if (is_online(placer, *cpu) && cpu_is_allowed(placer->resolver, *cpu))
            return *cpu;
    return NO_CPU;
}

/* Most drivers move an event to the seat's holder unasked, so that CPU must be allowed as well. */
static void add_on_uncore_instance(struct placer *placer, const struct uncore_instance *instance,
                                   int instance_cpu, int cpu)
{
    if (instance->cpu == NO_CPU)
        return;
    if (!is_online(placer, cpu))
        cpu = instance->cpu;
    if (placer->pmu->any_cpu && !cpu_is_allowed(placer->resolver, cpu))
        cpu = first_usable_cpu(placer);
    if (cpu == NO_CPU || (!placer->pmu->any_cpu && !check_allowed(placer, instance->cpu)))
        return;
    if (idset_has(&placer->instances_used, (uint64_t)instance->first_cpu)) {
        placer->placing->doubled = true;
        if (!placer->keep_doubles)
            return;
    }
    idset_add(placer->resolver->pool, &placer->instances_used, (uint64_t)instance->first_cpu,
              (uint64_t)instance->first_cpu);
    add_cpu(placer, instance_cpu, cpu);
}

static void add_chosen(struct placer *placer, int cpu)
{
    const struct uncore_instance *instance;

    if (!topology_has_seen(placer->topology, cpu) || !check_allowed(placer, cpu))
        return;
    if ((instance = uncore_instance_near(&placer->pmu->instances, placer->topology, cpu)))
        add_on_uncore_instance(placer, instance, cpu, cpu);
    else if (!placer->pmu->has_cpumask && is_online(placer, cpu) && is_served(placer->pmu, cpu))
        add_cpu(placer, cpu, cpu);
}

/* The turn counts among the CPUs that were there at the start, so hotplug does not reshuffle. */
static void add_by_turn(struct placer *placer, const struct cpu_order *line, size_t turn,
                        bool only_pmu)
{
    LIST(int) usable = {0};

    for (size_t i = 0; i < line->initial_count; i++)
        if (cpu_is_allowed(placer->resolver, line->cpus.at[i]) &&
            (!only_pmu || is_served(placer->pmu, line->cpus.at[i])))
            list_add(placer->resolver->pool, &usable, line->cpus.at[i]);
    if (usable.count)
        add_chosen(placer, usable.at[turn % usable.count]);
}

static void add_default(struct placer *placer)
{
    if (placer->pmu->has_cpumask) {
        list_each (instance, &placer->pmu->instances) {
            bool displaced =
                placer->pmu->any_cpu && !cpu_is_allowed(placer->resolver, instance->first_cpu);
            int instance_cpu = displaced ? first_usable_cpu(placer) : instance->first_cpu;

            add_on_uncore_instance(placer, instance, instance_cpu, instance->cpu);
        }
        return;
    }
    idset_each (cpu, &placer->topology->online)
        if (is_served(placer->pmu, (int)cpu) && cpu_is_allowed(placer->resolver, (int)cpu))
            add_cpu(placer, (int)cpu, (int)cpu);
}

static int by_instance_cpu(const void *a, const void *b)
{
    return THREE_WAY(((const struct event_cpu *)a)->instance_cpu,
                     ((const struct event_cpu *)b)->instance_cpu);
}

static void choose_cpus(struct placer *placer, const struct request *request, bool only_pmu)
{
    const struct entry *entry = request->entry;

    switch (entry->placement) {
    case PLACEMENT_LIST:
        placer->keep_doubles = true;
        for (size_t cpu = 0; cpu < placer->topology->cpus.count; cpu++)
            if (idset_has(&entry->cpus, cpu))
                add_chosen(placer, (int)cpu);
        break;
    case PLACEMENT_CPU_RR:
        add_by_turn(placer, &placer->topology->all, request->turn, only_pmu);
        break;
    case PLACEMENT_NODE:
    case PLACEMENT_NODE_RR:
        list_each (node, &placer->topology->nodes)
            add_by_turn(placer, node, request->turn, only_pmu);
        break;
    default:
        add_default(placer);
    }
    list_sort(&placer->placing->cpus, by_instance_cpu);
}

static const struct placing *placing_for(struct resolver *resolver, const struct request *request,
                                         const struct pmu *pmu, bool only_pmu)
{
    const struct idset *cpus = &request->entry->cpus;
    const uint64_t key[] = {
        pmu->id, only_pmu, request->entry->placement, request->turn,
        hash_bytes(0, cpus->ranges.at, cpus->ranges.count * sizeof(struct id_range))};
    struct placer placer = {resolver, &resolver->machine->topology,
                            pmu,      table_get(&resolver->placings, key, sizeof(key)),
                            {{0}},    false};

    if (!placer.placing) {
        placer.placing = pool_new(resolver->pool, struct placing);
        choose_cpus(&placer, request, only_pmu);
        table_put(resolver->pool, &resolver->placings,
                  pool_slice(resolver->pool, (const char *)key, sizeof(key)), sizeof(key),
                  placer.placing);
    }
    return placer.placing;
}

/* Reports listed CPUs that do not count. Returns an error if waiting would not help. */
static const char *check_list(struct resolver *resolver, const struct entry *entry, bool placed,
                              bool migrates)
{
    const struct topology *topology = &resolver->machine->topology;
    const char *missing = NULL;
    bool offline = false;

    idset_each (cpu, &entry->cpus) {
        if (idset_has(&topology->online, cpu) ||
            (migrates && placed && cpu < CPUS_MAX && topology_has_seen(topology, (int)cpu)))
            continue;
        if (cpu >= CPUS_MAX ||
            (!idset_has(&topology->present, cpu) && !topology_has_seen(topology, (int)cpu))) {
            missing = pool_printf(resolver->pool,
                                  "CPU %" PRIu64 " does not exist; the online CPUs are %.200s", cpu,
                                  idset_format(resolver->pool, &topology->online));
            break;
        }
        if (!offline)
            problem_add(resolver->problems, SEVERITY_WARNING, entry->origin,
                        "CPU %" PRIu64 " is offline; it is counted on once it is online", cpu);
        offline = true;
    }
    if (placed || offline) {
        if (missing)
            problem_add(resolver->problems, SEVERITY_ERROR, entry->origin, "%s", missing);
        return NULL;
    }
    return missing ?: "the event's PMU does not serve the listed CPUs; list others, or none";
}

static void check_doubles(struct resolver *resolver, const struct request *request,
                          const struct evsel *evsel, const struct placing *placing)
{
    const struct entry *entry = request->entry;
    bool everywhere = entry->placement == PLACEMENT_CPU ||
                      (entry->placement == PLACEMENT_DEFAULT && request->in_static_section);

    if (placing->doubled && entry->placement == PLACEMENT_LIST)
        problem_add(resolver->problems, SEVERITY_WARNING, entry->origin,
                    "several of these CPUs share %s's counters, so their instances repeat one "
                    "count; list one CPU for each, and do not add them up",
                    evsel->pmu->name);
    else if (placing->doubled ||
             (everywhere && evsel->pmu->has_cpumask &&
              evsel->pmu->instances.count < idset_size(&resolver->machine->topology.online)))
        problem_add(resolver->problems, SEVERITY_WARNING, entry->origin,
                    "%s counts for a whole package or machine, so it is opened once for each and "
                    "not on every CPU; move the line to [dynamic], with no CPU option",
                    evsel->pmu->name);
}

const char *places_assign(struct resolver *resolver, const struct request *request,
                          struct event *event)
{
    const struct entry *entry = request->entry;
    const char *forbidden = NULL;
    bool placed = false;

    event->has_cpu_option =
        entry->placement != PLACEMENT_DEFAULT && entry->placement != PLACEMENT_CPU;
    list_each (evsel, &event->evsels) {
        const struct placing *placing =
            placing_for(resolver, request, evsel->pmu, event->evsels.count == 1);

        if (evsel->pmu->error)
            return pool_printf(resolver->pool,
                               "cannot tell which CPUs %s serves (%s); check %s, and reload",
                               evsel->pmu->name, strerror(evsel->pmu->error), evsel->pmu->path);
        evsel->cpus = &placing->cpus;
        placed |= placing->cpus.count > 0;
        check_doubles(resolver, request, evsel, placing);
        if (placing->forbidden.ranges.count)
            forbidden =
                pool_printf(resolver->pool,
                            "%.80s would run on CPU %.100s, which [agent] cpus leaves "
                            "out; allow that CPU, or accept the gap",
                            request->spec->text, idset_format(resolver->pool, &placing->forbidden));
    }
    if (forbidden && !placed)
        return forbidden;
    if (forbidden)
        problem_add(resolver->problems, severity_unless(request->optional, SEVERITY_WARNING),
                    entry->origin, "%s", forbidden);
    return entry->placement == PLACEMENT_LIST
               ? check_list(resolver, entry, placed, event->evsels.at[0].pmu->has_cpumask)
               : NULL;
}
