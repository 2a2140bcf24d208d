/* SPDX-License-Identifier: GPL-2.0-or-later */
/* This machine's CPUs and PMUs. It knows nothing of the config. */
#pragma once

#include "common/problem.h"
#include "machine/event_tables.h"
#include "machine/pmu.h"
#include "machine/pmu_name.h"
#include "machine/tracefs.h"

typedef LIST(struct pmu *) pmu_list;

struct machine {
    struct pool pool, current; /* `current` is replaced at every refresh */
    const char *pmu_root, *mount_point, *procfs;
    struct topology topology;
    pmu_list pmus;
    struct table pmus_by_name;
    pmu_list cores; /* never empty: without a hardware PMU it holds a placeholder */
    struct sysfs_cache cache;
    struct tracefs tracefs;
    struct event_tables tables;
    bool has_mediated_pmu;      /* see guests.h */
    int cpus_error, pmus_error; /* errno from the last refresh */

    /* Of the core PMU. Only opening events shows these, so whoever may do that sets them. */
    unsigned general_counters; /* 0 if it is not known */
    bool has_watchdog, refuses_slots;
};

/*
 * Honours SYSFS_PREFIX, SYSFS_MOUNT_POINT and PROCFS_MOUNT_POINT. The struct must not be moved
 * afterwards.
 */
void machine_init(struct machine *machine);
/* Looks again at the CPUs and at which PMUs serve them. */
void machine_refresh(struct machine *machine);
/* Also forgets formats and aliases, which invalidates every alias and text taken from a PMU. */
void machine_reload(struct machine *machine);
void machine_free(struct machine *machine);
/* Whether the last refresh met an error that the next one may not. */
bool machine_needs_refresh(const struct machine *machine);
void machine_report(const struct machine *machine, struct problems *problems);

/* A PMU that is in sysfs now, or NULL. */
struct pmu *machine_pmu(const struct machine *machine, const char *name);
/* The boxes NAME_0, NAME_1..., or those that a shell pattern matches, as in perf. */
pmu_list machine_family(const struct machine *machine, struct pool *pool, const char *name);
/* Never NULL: a type that sysfs does not list gets a placeholder, for the kernel to refuse. */
struct pmu *machine_pmu_of_type(struct machine *machine, uint32_t type);
bool machine_is_hybrid(const struct machine *machine);
/* The general counters that the NMI watchdog leaves; a safe guess if no probe has told. */
unsigned machine_free_counters(const struct machine *machine);
/* Whether some core has Intel's slots counter, which the topdown events need. */
bool machine_has_slots(const struct machine *machine);
/* Whether it has none though its CPU model does, as in most virtual machines. */
bool machine_lacks_slots(const struct machine *machine);

/* False in a virtual machine without a PMU. */
static inline bool machine_has_core_pmu(const struct machine *machine)
{
    return machine->cores.at[0]->present;
}
