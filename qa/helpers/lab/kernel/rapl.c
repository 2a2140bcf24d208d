/* SPDX-License-Identifier: GPL-2.0-or-later */
/* RAPL: 32-bit energy counters, one set for each die on Intel and for each package on AMD. */
#include "lab.h"

#define CORES_PERCENT 70
#define MEMORY_PERCENT 16
/* The counters wrap a few seconds after boot. */
#define FIRST_VALUE 0xff000000

/* Of the first package or die. Each of the others draws a quarter of that more. */
static struct level watts = {.value = 93};
module_param_cb(watts, &level_ops, &watts, 0644);

/* Most boards do not measure it, and the register stays at 0. */
static struct level platform_watts;
module_param_cb(platform_watts, &level_ops, &platform_watts, 0644);

/* A count is 2^-unit joules. */
static u32 energy(unsigned percent, unsigned unit)
{
    unsigned place = is_amd() ? this_socket() : topology_logical_die_id(smp_processor_id());

    return FIRST_VALUE + mul_u64_u64_div_u64(level_sum(&watts), (u64)percent * (4 + place) << unit,
                                             400 * USEC_PER_SEC);
}

bool rapl_read(u32 msr, u64 *value)
{
    u32 model = boot_cpu_data.x86_vfm;
    bool client = model == INTEL_ALDERLAKE;
    unsigned unit = is_amd() ? 16 : 14;

    switch (msr) {
    case MSR_RAPL_POWER_UNIT:
    case MSR_AMD_RAPL_POWER_UNIT:
        *value = 0xa0003 | unit << 8;
        return true;
    case MSR_PKG_ENERGY_STATUS:
    case MSR_AMD_PKG_ENERGY_STATUS:
        *value = energy(100, unit);
        return true;
    case MSR_PP0_ENERGY_STATUS:
        *value = client ? energy(CORES_PERCENT, unit) : 0;
        return true;
    case MSR_DRAM_ENERGY_STATUS:
        /* Before Sapphire Rapids, a server's memory ignores the unit register. */
        if (model == INTEL_SKYLAKE_X || model == INTEL_ICELAKE_X)
            unit = 16;
        *value = client ? 0 : energy(MEMORY_PERCENT, unit);
        return true;
    case MSR_PLATFORM_ENERGY_STATUS:
        *value =
            (u32)mul_u64_u32_div(level_sum(&platform_watts), client ? BIT(unit) : 1, USEC_PER_SEC);
        return true;
    default:
        return false;
    }
}
