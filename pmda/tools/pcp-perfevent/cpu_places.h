/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the CPUs of this machine sit, in the words of the agent's instances. */
#pragma once

#include "machine/machine.h"

struct cpu_place {
    uint64_t cpu;
    text_list cores;       /* each name that its core may have */
    text_list names;       /* those, and the wider parts of the machine that it is in */
    const char *core_type; /* NULL unless the CPU is hybrid */
};

typedef LIST(struct cpu_place) cpu_place_list;

/* Of the CPUs that are online. */
cpu_place_list cpu_places(struct pool *pool, const struct machine *machine);
/* The CPUs in the part of the machine that has this name. */
struct idset cpus_named(struct pool *pool, const cpu_place_list *places, const char *name);
/* "cause; cure", for a name that has none. */
const char *cpus_why_unnamed(struct pool *pool, const cpu_place_list *places, const char *name);
/* Exits unless all of them are online. */
void cpus_require(struct pool *pool, const cpu_place_list *places, const struct idset *cpus);
/* The list that -C gives, as 0-3,8 or cpu3. It is empty if that is a name. */
struct idset cpus_listed(struct pool *pool, const char *typed);
