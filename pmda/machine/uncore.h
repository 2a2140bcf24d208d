/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A PMU with a cpumask has one instance of its counters for each package, die or chip. One CPU
 * serves an instance at a time, and the kernel picks another when that one goes offline.
 */
#pragma once

#include "machine/topology.h"

enum {
    NO_CPU = -1
};

struct uncore_instance {
    int first_cpu; /* the first CPU that served it, which goes on naming it */
    int cpu;       /* the CPU that serves it now, or NO_CPU */
};

typedef LIST(struct uncore_instance) uncore_instance_list;

void uncore_instances_update(struct pool *pool, uncore_instance_list *instances,
                             const struct topology *topology, const struct idset *cpumask);
/* The instance that covers a CPU, which must have been seen online. NULL if there are none. */
const struct uncore_instance *uncore_instance_near(const uncore_instance_list *instances,
                                                   const struct topology *topology, int cpu);
/* The online CPUs of its own package that are covered by the instance that covers this CPU. */
struct idset uncore_cpus_served(struct pool *pool, const uncore_instance_list *instances,
                                const struct topology *topology, int cpu);
bool uncore_instances_share_a_package(const uncore_instance_list *instances,
                                      const struct topology *topology);
