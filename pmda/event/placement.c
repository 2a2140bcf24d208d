/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/placement.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/hash.h"

/* The CPUs for one PMU and one CPU option. */
struct cpu_choice {
    cpu_map cpus;
    struct idset forbidden; /* CPUs that [agent] cpus keeps it from */
    bool repeats_counters;  /* two of the CPUs asked for share an uncore instance */
};

struct cpu_search {
    struct placer *placer;
    const struct pmu *pmu;
    struct cpu_choice *choice;
    struct idset instances_used;
    bool allow_repeats;
};

bool placer_allows(const struct placer *placer, int cpu)
{
    return !placer->allowed_cpus->ranges.count || idset_has(placer->allowed_cpus, (uint64_t)cpu);
}

static bool is_online(const struct cpu_search *search, int cpu)
{
    return idset_has(&search->placer->topology->online, (uint64_t)cpu);
}

static bool is_served(const struct pmu *pmu, int cpu)
{
    return !pmu->has_cpus || idset_has(&pmu->cpus, (uint64_t)cpu);
}

static bool check_allowed(struct cpu_search *search, int cpu)
{
    if (placer_allows(search->placer, cpu))
        return true;
    idset_add(search->placer->problems->pool, &search->choice->forbidden, (uint64_t)cpu,
              (uint64_t)cpu);
    return false;
}

static void add_cpu(struct cpu_search *search, int instance_cpu, int cpu)
{
    list_add(search->placer->problems->pool, &search->choice->cpus, {instance_cpu, cpu});
}

static int first_usable_cpu(const struct cpu_search *search)
{
    list_each (cpu, &search->placer->topology->all.cpus)
        if (is_online(search, *cpu) && placer_allows(search->placer, *cpu))
            return *cpu;
    return NO_CPU;
}

/* A box may serve one package alone, as each of AMD's memory controllers does. */
static bool is_in_another_package(const struct cpu_search *search,
                                  const struct uncore_instance *instance, int cpu)
{
    const struct topology *topology = search->placer->topology;

    return instance && !pmu_has(search->pmu, PMU_ANY_CPU) &&
           topology_package(topology, cpu) != topology_package(topology, instance->first_cpu);
}

/* Most uncore drivers move an event to the CPU in their cpumask, so that must be allowed too. */
static void add_on_uncore_instance(struct cpu_search *search,
                                   const struct uncore_instance *instance, int instance_cpu,
                                   int cpu)
{
    if (instance->cpu == NO_CPU)
        return;
    /* The driver would not move a software sibling along, and may refuse another package's CPU. */
    if (!is_online(search, cpu) || pmu_needs_software_sibling(search->pmu) ||
        is_in_another_package(search, instance, cpu))
        cpu = instance->cpu;
    if (pmu_has(search->pmu, PMU_ANY_CPU) && !placer_allows(search->placer, cpu))
        cpu = first_usable_cpu(search);
    if (cpu == NO_CPU ||
        (!pmu_has(search->pmu, PMU_ANY_CPU) && !check_allowed(search, instance->cpu)))
        return;
    if (idset_has(&search->instances_used, (uint64_t)instance->first_cpu)) {
        search->choice->repeats_counters = true;
        if (!search->allow_repeats)
            return;
    }
    idset_add(search->placer->problems->pool, &search->instances_used,
              (uint64_t)instance->first_cpu, (uint64_t)instance->first_cpu);
    add_cpu(search, instance_cpu, cpu);
}

static void add_chosen(struct cpu_search *search, int cpu)
{
    const struct uncore_instance *instance;

    if (!topology_has_seen(search->placer->topology, cpu) || !check_allowed(search, cpu))
        return;
    if ((instance = uncore_instance_near(&search->pmu->instances, search->placer->topology, cpu)))
        add_on_uncore_instance(search, instance, cpu, cpu);
    else if (!search->pmu->has_cpumask && is_online(search, cpu) && is_served(search->pmu, cpu))
        add_cpu(search, cpu, cpu);
}

/* Only the CPUs that were there at the start take part, so that hotplug moves no event. */
static int round_robin_cpu(const struct cpu_search *search, const struct cpu_order *order,
                           size_t round_robin, bool only_pmu)
{
    LIST(int) usable = {0};

    for (size_t i = 0; i < order->initial_count; i++)
        if (placer_allows(search->placer, order->cpus.at[i]) &&
            (!only_pmu || is_served(search->pmu, order->cpus.at[i])))
            list_add(search->placer->problems->pool, &usable, order->cpus.at[i]);
    return usable.count ? usable.at[round_robin % usable.count] : NO_CPU;
}

/* An uncore instance goes to the first CPU that asks, so those of its own package ask first. */
static void add_on_nodes(struct cpu_search *search, size_t round_robin, bool only_pmu)
{
    const struct topology *topology = search->placer->topology;
    LIST(int) later = {0};

    list_each (node, &topology->nodes) {
        int cpu = round_robin_cpu(search, node, round_robin, only_pmu);

        if (cpu == NO_CPU || !topology_has_seen(topology, cpu))
            continue;
        if (is_in_another_package(
                search, uncore_instance_near(&search->pmu->instances, topology, cpu), cpu))
            list_add(search->placer->problems->pool, &later, cpu);
        else
            add_chosen(search, cpu);
    }
    list_each (cpu, &later)
        add_chosen(search, *cpu);
}

static void add_default(struct cpu_search *search)
{
    if (search->pmu->has_cpumask) {
        list_each (instance, &search->pmu->instances) {
            bool displaced = pmu_has(search->pmu, PMU_ANY_CPU) &&
                             !placer_allows(search->placer, instance->first_cpu);
            int instance_cpu = displaced ? first_usable_cpu(search) : instance->first_cpu;

            add_on_uncore_instance(search, instance, instance_cpu, instance->cpu);
        }
        return;
    }
    idset_each (cpu, &search->placer->topology->online)
        if (is_served(search->pmu, (int)cpu) && placer_allows(search->placer, (int)cpu))
            add_cpu(search, (int)cpu, (int)cpu);
}

static int by_instance_cpu(const void *a, const void *b)
{
    return THREE_WAY(((const struct event_cpu *)a)->instance_cpu,
                     ((const struct event_cpu *)b)->instance_cpu);
}

static void choose_cpus(struct cpu_search *search, const struct request *request, bool only_pmu)
{
    const struct entry *entry = request->entry;
    int chosen;

    switch (entry->placement) {
    case PLACEMENT_LIST:
        search->allow_repeats = true;
        for (size_t cpu = 0; cpu < search->placer->topology->cpus.count; cpu++)
            if (idset_has(&entry->cpus, cpu))
                add_chosen(search, (int)cpu);
        break;
    case PLACEMENT_CPU_RR:
        chosen =
            round_robin_cpu(search, &search->placer->topology->all, request->round_robin, only_pmu);
        if (chosen != NO_CPU)
            add_chosen(search, chosen);
        break;
    case PLACEMENT_NODE:
    case PLACEMENT_NODE_RR:
        add_on_nodes(search, request->round_robin, only_pmu);
        break;
    default:
        add_default(search);
    }
    list_sort(&search->choice->cpus, by_instance_cpu);
}

static const struct cpu_choice *choice_for(struct placer *placer, const struct request *request,
                                           const struct pmu *pmu, bool only_pmu)
{
    const struct idset *cpus = &request->entry->cpus;
    const uint64_t key[] = {
        pmu->id, only_pmu, request->entry->placement, request->round_robin,
        hash_bytes(0, cpus->ranges.at, cpus->ranges.count * sizeof(struct id_range))};
    struct cpu_search search = {
        .placer = placer, .pmu = pmu, .choice = table_get(&placer->choices, key, sizeof(key))};

    if (!search.choice) {
        search.choice = pool_new(placer->problems->pool, struct cpu_choice);
        choose_cpus(&search, request, only_pmu);
        table_put_copy(placer->problems->pool, &placer->choices, key, sizeof(key), search.choice);
    }
    return search.choice;
}

/* Reports listed CPUs that do not count. Returns an error if waiting would not help. */
static const char *check_list(struct placer *placer, const struct request *request, bool placed,
                              bool migrates)
{
    const struct entry *entry = request->entry;
    const struct topology *topology = placer->topology;
    const char *missing = NULL;
    bool offline = false;

    idset_each (cpu, &entry->cpus) {
        if (idset_has(&topology->online, cpu) ||
            (migrates && placed && cpu < CPUS_MAX && topology_has_seen(topology, (int)cpu)))
            continue;
        if (cpu >= CPUS_MAX ||
            (!idset_has(&topology->present, cpu) && !topology_has_seen(topology, (int)cpu))) {
            missing = pool_printf(placer->problems->pool,
                                  "CPU %" PRIu64 " does not exist; the online CPUs are %.200s", cpu,
                                  idset_format(placer->problems->pool, &topology->online));
            break;
        }
        if (!offline)
            problem_add(placer->problems, SEVERITY_WARNING, entry->origin,
                        "CPU %" PRIu64 " is offline; it is counted on once it is online", cpu);
        offline = true;
    }
    if (placed || offline) {
        if (missing)
            problem_add(placer->problems, request->optional ? SEVERITY_NOTE : SEVERITY_ERROR,
                        entry->origin, "%s", missing);
        return NULL;
    }
    return missing ?: "the event's PMU does not serve the listed CPUs; list others, or none";
}

static void warn_of_shared_counters(struct placer *placer, struct origin origin,
                                    const struct pmu *pmu)
{
    problem_add(placer->problems, SEVERITY_WARNING, origin,
                "several of these CPUs share %s's counters, so their instances repeat one "
                "count; list one CPU for each, and do not add them up",
                pmu->name);
}

static void warn_of_repeats(struct placer *placer, const struct request *request,
                            const struct evsel *evsel, const struct cpu_choice *choice)
{
    const struct entry *entry = request->entry;
    bool everywhere = entry->placement == PLACEMENT_CPU ||
                      (entry->placement == PLACEMENT_DEFAULT && request->in_static_section);

    if (choice->repeats_counters && entry->placement == PLACEMENT_LIST)
        warn_of_shared_counters(placer, entry->origin, evsel->pmu);
    else if (choice->repeats_counters ||
             (everywhere && evsel->pmu->has_cpumask &&
              evsel->pmu->instances.count < idset_size(&placer->topology->online)))
        problem_add(placer->problems, SEVERITY_WARNING, entry->origin,
                    "%s counts for a whole package or machine, so it is opened once for each and "
                    "not on every CPU; %s",
                    evsel->pmu->name,
                    request->in_static_section ? "move the line to [dynamic], with no CPU option"
                                               : "remove the CPU option");
}

const char *placer_assign(struct placer *placer, const struct request *request, struct event *event)
{
    const struct entry *entry = request->entry;
    const char *forbidden = NULL;
    bool placed = false;

    event->has_cpu_option =
        entry->placement != PLACEMENT_DEFAULT && entry->placement != PLACEMENT_CPU;
    list_each (evsel, &event->evsels) {
        const struct cpu_choice *choice =
            choice_for(placer, request, evsel->pmu, event->evsels.count == 1);

        if (evsel->pmu->error)
            return pool_printf(placer->problems->pool,
                               "cannot tell which CPUs %s serves (%s); check %s, and reload",
                               evsel->pmu->name, strerror(evsel->pmu->error), evsel->pmu->path);
        evsel->cpus = &choice->cpus;
        placed |= choice->cpus.count > 0;
        warn_of_repeats(placer, request, evsel, choice);
        if (choice->forbidden.ranges.count)
            forbidden = pool_printf(placer->problems->pool,
                                    "%.80s would run on CPU %.100s, which [agent] cpus leaves "
                                    "out; allow that CPU, or accept the gap",
                                    request->spec->text,
                                    idset_format(placer->problems->pool, &choice->forbidden));
    }
    if (forbidden && !placed)
        return forbidden;
    if (forbidden)
        problem_add(placer->problems, request->optional ? SEVERITY_NOTE : SEVERITY_WARNING,
                    entry->origin, "%s", forbidden);
    return entry->placement == PLACEMENT_LIST
               ? check_list(placer, request, placed, event->evsels.at[0].pmu->has_cpumask)
               : NULL;
}

/* `seen` has the first CPU that named each uncore instance. */
static bool repeats_a_count(const struct placer *placer, struct pool *pool, struct table *seen,
                            const struct operand *operand)
{
    const struct pmu *pmu = operand->evsel->pmu;
    bool repeats = false;

    list_each (cpu, operand->evsel->cpus) {
        const struct uncore_instance *instance =
            uncore_instance_near(&pmu->instances, placer->topology, cpu->instance_cpu);
        const char *key;
        const struct event_cpu *earlier;

        if (!instance)
            continue;
        key = pool_printf(pool, "%s %d", pmu->name, instance->first_cpu);
        if ((earlier = table_get_text(seen, key)))
            repeats |= earlier->instance_cpu != cpu->instance_cpu;
        else
            table_put_text(pool, seen, key, (void *)cpu);
    }
    return repeats;
}

void placer_check_output(struct placer *placer, const struct output *output)
{
    struct pool scratch = {0};
    struct table seen = {0};

    if (!output->operands.count ||
        output->operands.at->event == list_last(&output->operands)->event)
        return;
    list_each (operand, &output->operands) {
        if (operand->evsel && repeats_a_count(placer, &scratch, &seen, operand)) {
            warn_of_shared_counters(placer, operand->event->origin, operand->evsel->pmu);
            break;
        }
    }
    pool_free(&scratch);
}
