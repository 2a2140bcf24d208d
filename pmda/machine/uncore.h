/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A PMU with a cpumask has one set of counters per package, die or chip, served by one CPU at a
 * time. A seat is such a set: it keeps the name of its first CPU when the kernel moves it.
 */
#pragma once

#include "machine/topology.h"

enum {
    NO_CPU = -1
};

struct uncore_instance {
    int first_cpu; /* the first CPU that served it */
    int cpu;       /* the CPU that serves it now, or NO_CPU */
};

typedef LIST(struct uncore_instance) uncore_instance_list;

void uncore_instances_update(struct pool *pool, uncore_instance_list *instances,
                             const struct topology *topology, const struct idset *cpumask);
/* The seat whose counters cover a seen CPU, or NULL if there are no seats. */
const struct uncore_instance *uncore_instance_near(const uncore_instance_list *instances,
                                                   const struct topology *topology, int cpu);
