/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/uncore.h"

/*
 * Between equally near instances, one that has a CPU wins. A new CPU in the cpumask then makes a
 * new instance, and takes over one without a CPU only if the topology says that it belongs there.
 */
static struct uncore_instance *nearest(const uncore_instance_list *instances,
                                       const struct topology *topology, int cpu)
{
    struct uncore_instance *best = NULL;
    int best_score = -1;

    list_each (instance, instances) {
        int score = 2 * topology_shared_levels(topology, cpu, instance->first_cpu) +
                    (instance->cpu != NO_CPU);

        if (instance->cpu == cpu)
            return instance;
        if (score > best_score) {
            best = instance;
            best_score = score;
        }
    }
    return best;
}

void uncore_instances_update(struct pool *pool, uncore_instance_list *instances,
                             const struct topology *topology, const struct idset *cpumask)
{
    bool is_first_update = !instances->count;

    list_each (instance, instances)
        if (!idset_has(cpumask, (uint64_t)instance->cpu) ||
            !idset_has(&topology->online, (uint64_t)instance->cpu))
            instance->cpu = NO_CPU;
    idset_each (id, cpumask) {
        int cpu = (int)id;
        struct uncore_instance *instance;

        if (!idset_has(&topology->online, id))
            continue;
        instance = is_first_update ? NULL : nearest(instances, topology, cpu);
        if (instance && (instance->cpu == NO_CPU || instance->cpu == cpu))
            instance->cpu = cpu;
        else if (!instance || instance->first_cpu != cpu)
            list_add(pool, instances, {cpu, cpu});
    }
}

const struct uncore_instance *uncore_instance_near(const uncore_instance_list *instances,
                                                   const struct topology *topology, int cpu)
{
    return nearest(instances, topology, cpu);
}

struct idset uncore_cpus_served(struct pool *pool, const uncore_instance_list *instances,
                                const struct topology *topology, int cpu)
{
    const struct uncore_instance *own = nearest(instances, topology, cpu);
    struct idset cpus = {0};

    idset_each (other, &topology->online)
        if (topology_package(topology, (int)other) == topology_package(topology, cpu) &&
            nearest(instances, topology, (int)other) == own)
            idset_add(pool, &cpus, other, other);
    return cpus;
}

bool uncore_instances_share_a_package(const uncore_instance_list *instances,
                                      const struct topology *topology)
{
    list_each (instance, instances)
        for (const struct uncore_instance *earlier = instances->at; earlier < instance; earlier++)
            if (topology_package(topology, earlier->first_cpu) ==
                topology_package(topology, instance->first_cpu))
                return true;
    return false;
}
