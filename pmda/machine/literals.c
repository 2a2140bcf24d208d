/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/literals.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "common/text.h"

struct place {
    int package, die, core;
};

static struct place place_of(const struct topology *topology, uint64_t cpu)
{
    const int *position = topology->cpus.at[cpu].position;

    return (struct place){position[LEVEL_PACKAGE], position[LEVEL_DIE], position[LEVEL_CORE]};
}

void literals_count(const struct topology *topology, const struct idset *cpus,
                    double counts[LITERAL_COUNTS])
{
    struct table packages = {0}, dies = {0}, cores = {0};
    struct pool scratch = {0};

    idset_each (cpu, cpus) {
        struct place place = place_of(topology, cpu);

        table_add(&scratch, &packages, &place, offsetof(struct place, die));
        table_add(&scratch, &dies, &place, offsetof(struct place, core));
        table_add(&scratch, &cores, &place, sizeof(place));
    }
    counts[LITERAL_CPUS_ONLINE] = (double)idset_size(cpus);
    counts[LITERAL_CORES] = (double)cores.count;
    counts[LITERAL_DIES] = (double)dies.count;
    counts[LITERAL_PACKAGES] = (double)packages.count;
    pool_free(&scratch);
}

bool literal_smt_is_on(const struct topology *topology)
{
    double counts[LITERAL_COUNTS];

    literals_count(topology, &topology->online, counts);
    return counts[LITERAL_CORES] < counts[LITERAL_CPUS_ONLINE];
}

/* Whether every core that is counted is counted with all its threads. */
static bool is_core_wide(const struct topology *topology, const struct idset *counted)
{
    struct pool scratch = {0};
    struct table cores = {0};
    bool whole = counted->ranges.count > 0;

    idset_each (cpu, counted) {
        struct place place = place_of(topology, cpu);

        table_add(&scratch, &cores, &place, sizeof(place));
    }
    idset_each (cpu, &topology->online) {
        struct place place = place_of(topology, cpu);

        whole &= idset_has(counted, cpu) || !table_get(&cores, &place, sizeof(place));
    }
    pool_free(&scratch);
    return whole;
}

/* In hertz, or 0. Intel's CPUs give it in their names up to Ice Lake, and in CPUID from then on. */
static double tsc_frequency(const struct machine *machine)
{
    struct pool scratch = {0};
    const char *at = strstr(sysfs_read(&scratch, "%s/cpuinfo", machine->procfs) ?: "", " @ ");
    char *unit = NULL;
    double hertz = at ? strtod(at + strlen(" @ "), &unit) * 1e9 : 0;

    if (!unit || !text_after(unit, "GHz"))
        hertz = 0;
    pool_free(&scratch);
#if defined(__x86_64__) || defined(__i386__)
    enum {
        TSC_LEAF = 0x15
    };
    unsigned denominator, numerator, crystal_hertz, unused;

    /* Another procfs describes another machine. */
    if (strcmp(machine->procfs, "/proc") == 0 &&
        __get_cpuid(TSC_LEAF, &denominator, &numerator, &crystal_hertz, &unused) && denominator &&
        numerator && crystal_hertz)
        hertz = (double)crystal_hertz * numerator / denominator;
#endif
    return hertz;
}

const char *literal_read(struct machine *machine, struct pmu *core, const struct idset *counted,
                         enum literal literal, double *value)
{
    const struct topology *topology = &machine->topology;
    double counts[LITERAL_COUNTS];
    struct pool scratch = {0};
    uint64_t slots;

    switch (literal) {
    case LITERAL_CPUS:
        *value =
            (double)MAX(idset_highest(&topology->present), idset_highest(&topology->online)) + 1;
        return NULL;
    case LITERAL_TARGET_CPU:
        *value = 1;
        return NULL;
    case LITERAL_SMT_ON:
        *value = literal_smt_is_on(topology);
        return NULL;
    case LITERAL_CORE_WIDE:
        *value = is_core_wide(topology, counted);
        return NULL;
    case LITERAL_HAS_PMEM:
        *value = sysfs_inode(pool_printf(&scratch, "%s/firmware/acpi/tables/NFIT",
                                         machine->mount_point)) != 0;
        pool_free(&scratch);
        return NULL;
    case LITERAL_SLOTS:
        if (!text_to_number(pmu_file(core, "caps/slots") ?: "", &slots) || !slots)
            return "the kernel does not give #slots for this core; a newer kernel may, or write "
                   "the formula with the number";
        *value = (double)slots;
        return NULL;
    case LITERAL_TSC_FREQUENCY:
        if ((*value = tsc_frequency(machine)) > 0)
            return NULL;
        return "this CPU does not give #system_tsc_freq; write the formula with the number, or "
               "with TSC / duration_time";
    default:
        literals_count(topology, &topology->online, counts);
        *value = counts[literal];
        return NULL;
    }
}
