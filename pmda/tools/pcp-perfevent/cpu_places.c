/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/cpu_places.h"

#include <err.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"
#include "tools/pcp-perfevent/commands.h"

static struct cpu_place place_of(struct pool *pool, const struct machine *machine, uint64_t number)
{
    const struct cpu *cpu = &machine->topology.cpus.at[number];
    const char *socket = pool_printf(pool, "socket%d", cpu->position[LEVEL_PACKAGE]);
    const char *die = pool_printf(pool, "%s/die%d", socket, cpu->position[LEVEL_DIE]);
    struct cpu_place place = {.cpu = number};

    list_add(pool, &place.cores, pool_printf(pool, "%s/core%d", socket, cpu->position[LEVEL_CORE]));
    list_add(pool, &place.cores, pool_printf(pool, "%s/core%d", die, cpu->position[LEVEL_CORE]));
    list_each (core, &place.cores)
        list_add(pool, &place.names, *core);
    list_add(pool, &place.names, socket);
    list_add(pool, &place.names, die);
    list_add(pool, &place.names, pool_printf(pool, "node%d", cpu->node));
    list_add(pool, &place.names, pool_printf(pool, "%s/l3_%d", socket, cpu->l3));
    list_each (core, &machine->cores) {
        if (!machine_is_hybrid(machine) || !idset_has(&(*core)->cpus, number))
            continue;
        place.core_type = pool_copy(pool, (*core)->name);
        list_add(pool, &place.names, pool_printf(pool, "%s/%s", place.core_type, socket));
        list_add(pool, &place.names, place.core_type);
    }
    return place;
}

cpu_place_list cpu_places(struct pool *pool, const struct machine *machine)
{
    cpu_place_list places = {0};

    idset_each (cpu, &machine->topology.online)
        list_add(pool, &places, place_of(pool, machine, cpu));
    return places;
}

struct idset cpus_named(struct pool *pool, const cpu_place_list *places, const char *name)
{
    struct idset cpus = {0};

    list_each (place, places)
        list_each (own, &place->names)
            if (strcmp(*own, name) == 0)
                idset_add(pool, &cpus, place->cpu, place->cpu);
    return cpus;
}

const char *cpus_why_unnamed(struct pool *pool, const cpu_place_list *places, const char *name)
{
    const char *core_type = places->count ? places->at[0].core_type : NULL;

    return text_sanitize(pool_printf(
        pool, "this machine has no %s; give -C a list of CPUs, or a name such as socket0 or %s",
        name, core_type ?: "node0"));
}

void cpus_require(struct pool *pool, const cpu_place_list *places, const struct idset *cpus)
{
    struct idset online = {0};

    list_each (place, places)
        idset_add(pool, &online, place->cpu, place->cpu);
    idset_each (cpu, cpus)
        if (!idset_has(&online, cpu))
            errx(EXIT_FAILURE, "CPU %" PRIu64 " is not online; give -C some of %s", cpu,
                 idset_format(pool, &online));
}

struct idset cpus_listed(struct pool *pool, const char *typed)
{
    const char *list = text_after(typed, "cpu") ?: typed;
    struct idset cpus = {0};

    if (!*typed)
        errx(EXIT_USAGE, "-C is empty; give CPUs as 3 or 0-7,16, or a name such as socket0");
    if (strspn(list, DIGITS) && !cpus_parse(pool, list, &cpus))
        errx(EXIT_USAGE, "'%s' is not a list of CPUs; give one such as 3 or 0-7,16",
             text_sanitize(pool_copy(pool, typed)));
    return cpus;
}
