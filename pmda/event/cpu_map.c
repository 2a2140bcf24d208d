/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/cpu_map.h"

#include "common/idset.h"

const char *cpu_map_format(struct pool *pool, const cpu_map *map)
{
    struct idset cpus = {0};

    list_each (entry, map)
        idset_add(pool, &cpus, (uint64_t)entry->instance_cpu, (uint64_t)entry->instance_cpu);
    return cpus.ranges.count ? idset_format(pool, &cpus) : "none";
}
