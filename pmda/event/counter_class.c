/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/counter_class.h"

#include <linux/perf_event.h>

enum {
    INTEL_PSEUDO_MASK = 0x80ff, /* event 0 with a unit mask of 0x80 or more */
    INTEL_PSEUDO = 0x8000,
    INTEL_FIRST_LEVEL_2 = 0x8400,
    UNCORE_FIXED = 0xff,
    POWER_RUN_INSTRUCTIONS = 0x500fa,
    POWER_RUN_CYCLES = 0x600f4,
    ARM_CYCLES = 0x11,
};

static enum counter_class intel_class(const struct encoding *encoding, bool may_have_slots)
{
    static const uint64_t fixed[] = {0x00c0, 0x003c, 0x0100, 0x013c, 0x0300, INTEL_SLOTS};
    uint64_t config = encoding->config[0];
    uint32_t generic = (uint32_t)config;

    if (encoding->type == PERF_TYPE_HARDWARE)
        return generic == PERF_COUNT_HW_CPU_CYCLES || generic == PERF_COUNT_HW_INSTRUCTIONS ||
                       generic == PERF_COUNT_HW_REF_CPU_CYCLES
                   ? COUNTER_FIXED
                   : COUNTER_GENERAL;
    if (may_have_slots && (config & INTEL_PSEUDO_MASK) == INTEL_PSEUDO)
        return COUNTER_PSEUDO;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        if (config == fixed[i])
            return COUNTER_FIXED;
    return COUNTER_GENERAL;
}

static bool has_fixed_counter(const struct pmu *pmu, const struct encoding *encoding)
{
    uint64_t config = encoding->config[0];

    if (pmu_has(pmu, PMU_FIXED_INTEL_UNCORE))
        return config == UNCORE_FIXED;
    if (pmu_has(pmu, PMU_FIXED_ARM))
        return config ==
               (encoding->type == PERF_TYPE_HARDWARE ? PERF_COUNT_HW_CPU_CYCLES : ARM_CYCLES);
    return pmu_has(pmu, PMU_FIXED_POWER) &&
           (config == POWER_RUN_INSTRUCTIONS || config == POWER_RUN_CYCLES);
}

enum counter_class counter_class_of(const struct machine *machine, const struct pmu *pmu,
                                    const struct encoding *encoding)
{
    if (pmu_has(pmu, PMU_UNLIMITED))
        return COUNTER_NONE;
    if (encoding->type == PERF_TYPE_HW_CACHE)
        return COUNTER_GENERAL;
    if (pmu_has(pmu, PMU_FIXED_INTEL_CORE))
        return intel_class(encoding, !machine_is_hybrid(machine) || pmu_has(pmu, PMU_SLOTS));
    return has_fixed_counter(pmu, encoding) ? COUNTER_FIXED : COUNTER_GENERAL;
}

const char *counter_class_name(enum counter_class counter_class)
{
    static const char *const names[COUNTER_CLASSES] = {"general", "fixed", "pseudo", "free"};

    return names[counter_class];
}

struct encoding slots_for(const struct encoding *pseudo)
{
    /* A pseudo event is a share of what its leader counts, so both must exclude the same. */
    return (struct encoding){
        .type = pseudo->type, .flags = pseudo->flags & EXCLUDE_ANY, .config = {INTEL_SLOTS}};
}

bool pseudo_event_is_missing(const struct pmu *pmu, const struct encoding *pseudo)
{
    return (uint16_t)pseudo->config[0] >= INTEL_FIRST_LEVEL_2 &&
           pmu_has(pmu, PMU_TOPDOWN_LEVEL_1) && !pmu_has(pmu, PMU_TOPDOWN_LEVEL_2);
}
