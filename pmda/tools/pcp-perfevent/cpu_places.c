/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/cpu_places.h"

#include "machine/machine.h"

text_list cpu_places(struct pool *pool, uint64_t cpu)
{
    struct machine machine;
    text_list places = {0};

    machine_init(&machine);
    if (idset_has(&machine.topology.online, cpu)) {
        const int *position = machine.topology.cpus.at[cpu].position;
        const char *socket = pool_printf(pool, "socket%d", position[LEVEL_PACKAGE]);

        list_add(pool, &places, pool_printf(pool, "%s/core%d", socket, position[LEVEL_CORE]));
        list_add(pool, &places,
                 pool_printf(pool, "%s/die%d/core%d", socket, position[LEVEL_DIE],
                             position[LEVEL_CORE]));
        list_add(pool, &places, socket);
        list_each (core, &machine.cores) {
            if (!idset_has(&(*core)->cpus, cpu))
                continue;
            list_add(pool, &places, pool_printf(pool, "%s/%s", (*core)->name, socket));
            list_add(pool, &places, pool_copy(pool, (*core)->name));
        }
    }
    machine_free(&machine);
    return places;
}
