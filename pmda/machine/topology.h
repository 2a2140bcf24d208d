/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CPUs: which are online, and where each one sits. */
#pragma once

#include "common/idset.h"

enum {
    CPUS_MAX = 65536
};

/* From the widest to the narrowest. */
enum level {
    LEVEL_PACKAGE,
    LEVEL_DIE,
    LEVEL_CACHE,
    LEVEL_CORE,
    LEVELS
};

/* Read when a CPU is first seen online, as sysfs hides it while the CPU is offline. */
struct cpu {
    bool seen;
    int position[LEVELS];
    int node;
    int l3; /* -1 if the kernel describes none */
};

/* CPUs in the order in which they were first seen, so that a position survives hotplug. */
struct cpu_order {
    LIST(int) cpus;
    size_t initial_count; /* how many were there when the first was seen */
};

struct topology {
    struct pool pool, current; /* `current` holds the two sets, and is replaced with them */
    const char *root;
    const char *model;    /* "intel-6-55", "amd-19-11", "power10"; "unknown" */
    const char *arm_core; /* the first CPU's MIDR, as "arm-41-d49-r0p2"; NULL if there is none */
    bool is_guest;        /* of a hypervisor; known only on x86 */
    struct idset online, present;
    LIST(struct cpu) cpus; /* by CPU number */
    struct cpu_order all;
    LIST(struct cpu_order) nodes; /* by node number */
};

/* `root` is where sysfs is mounted. */
void topology_init(struct topology *topology, const char *root);
/* Returns a negative errno, and changes nothing, if the CPUs cannot be read. */
int topology_refresh(struct topology *topology);
/* The CPUs that are online now, which topology->online may lag. False if they cannot be read. */
bool topology_read_online(const struct topology *topology, struct pool *pool, struct idset *online);
void topology_free(struct topology *topology);

bool topology_has_seen(const struct topology *topology, int cpu);
int topology_package(const struct topology *topology, int cpu);
/* How many levels two seen CPUs share; a CPU shares one more with itself. */
int topology_shared_levels(const struct topology *topology, int cpu, int other);
/* Of those of the CPUs that are online. */
struct idset topology_first_of_each_package(struct pool *pool, const struct topology *topology,
                                            const struct idset *cpus);

/* Parses a kernel CPU list. */
bool cpus_parse(struct pool *pool, const char *text, struct idset *cpus);
