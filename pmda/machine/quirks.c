/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/quirks.h"

#include <fnmatch.h>
#include <linux/perf_event.h>
#include <string.h>

#include "machine/pmu.h"

/* hv_24x7 accepts more, and then fails every read or drops the results past one page. */
enum {
    HYPERVISOR_GROUP_MAX = 64
};

/* A hypervisor may let a guest read these, and always give 0. */
enum {
    MSR_APERF = 1,
    MSR_MPERF = 2
};

/* How often to read counters whose wrap the driver can miss. Each is safe for twice as long. */
enum {
    /*
     * The driver takes over half of 32 bits for a fall, and its own timer allows for only 200 W.
     * In AMD's unit, the smallest, that half lasts 50 s at 655 W.
     */
    RAPL_READ_S = 25,
    /* There is no overflow interrupt, and the driver takes over 2^46 or 2^47 counts for a fall. */
    AMD_UNCORE_READ_S = 600,
    /* 32 bits of cache lines last 4 s at 68 GB/s, and the driver's own timer takes 5 s. */
    CLIENT_IMC_READ_S = 2
};

/* A PMU gets the flags of every row whose conditions it meets. Names and models are patterns. */
static const struct quirk {
    const char *name;
    unsigned flags;
    unsigned group_max, read_interval_s;
    uint64_t unprobed;
    const char *model;
    const char *core_model, *core_alias; /* these conditions hold of core PMUs only */
} quirks[] = {
    {SOFTWARE_PMU_NAME, .flags = PMU_SOFTWARE_EVENTS | PMU_JOINS_ANY_GROUP},
    {"tracepoint", .flags = PMU_JOINS_ANY_GROUP},
    {"msr", .flags = PMU_JOINS_ANY_GROUP | PMU_UNLIMITED,
     .unprobed = 1 << MSR_APERF | 1 << MSR_MPERF},

    /* Other core PMUs have a "cpus" file. */
    {CORE_PMU_NAME, .flags = PMU_CORE},
    {"cpum_cf", .flags = PMU_CORE},
    {"armv*", .flags = PMU_FIXED_ARM | PMU_NO_EXTENDED_TYPE | PMU_WATCHDOG},
    {.core_model = "power*", .flags = PMU_FIXED_POWER | PMU_GENERIC_ALIASES},
    {.core_model = "@(intel|amd|x86)-*",
     .flags = PMU_WATCHDOG | PMU_GENERIC_ALIASES | PMU_IGNORES_EXCLUDE_HV},
    {.core_model = "intel*", .flags = PMU_FIXED_INTEL_CORE},
    {.core_model = "!(amd*)", .core_alias = "ref-cycles", .flags = PMU_FIXED_INTEL_CORE},
    {.core_model = "intel-6-@(6[ac]|7[de]|8[cdf]|a[7de]|cf)", .flags = PMU_MODEL_HAS_SLOTS},
    {.core_alias = "slots", .flags = PMU_FIXED_INTEL_CORE | PMU_SLOTS},
    {.core_alias = "topdown-retiring", .flags = PMU_TOPDOWN_LEVEL_1},
    {.core_alias = "topdown-heavy-ops", .flags = PMU_TOPDOWN_LEVEL_2},

    {"uncore*", .flags = PMU_UNCORE | PMU_FIXED_INTEL_UNCORE | PMU_READS_OWN_DIE},
    /* Skylake to Rocket Lake. Earlier desktop and mobile CPUs cannot move that much. */
    {"uncore_imc", .model = "intel-6-@(4e|5e|66|7d|7e|8e|9e|a5|a6|a7)",
     .read_interval_s = CLIENT_IMC_READ_S},
    {"uncore_?(m3)upi_[1-9]", .model = "intel-6-@(8f|cf)", .flags = PMU_MAY_BE_LINK_0},
    {"*free_running*", .flags = PMU_UNLIMITED},
    {RAPL_PMU_NAME, .flags = PMU_UNLIMITED | PMU_READS_OWN_DIE, .unprobed = UINT64_MAX,
     .read_interval_s = RAPL_READ_S},
    {RAPL_PMU_NAME, .model = "@(amd|x86)-*", .flags = PMU_PACKAGE_SCOPE},
    {"power_*", .flags = PMU_UNLIMITED},
    {"cstate_*", .flags = PMU_UNLIMITED},
    {"cstate_core", .flags = PMU_CORE_SCOPE},
    {"power_core", .flags = PMU_CORE_SCOPE},
    {"amd_@(l2|l3|nb|df|umc_*)", .flags = PMU_AMD_UNCORE, .read_interval_s = AMD_UNCORE_READ_S},
    {"amd_umc_*", .flags = PMU_SATURATES},

    {"ali_drw_*", .flags = PMU_CLEARED_BY_OPEN},

    {"nest_*", .flags = PMU_UNLIMITED},
    {"core_imc", .flags = PMU_UNLIMITED | PMU_CORE_SCOPE},
    {"hv_*", .flags = PMU_HYPERVISOR | PMU_ANY_CPU | PMU_UNCORE, .group_max = HYPERVISOR_GROUP_MAX},
    {"hv_24x7", .flags = PMU_UNLIMITED | PMU_MEMBER_FAILS_GROUP},
    {"hv_gpci", .flags = PMU_UNLIMITED | PMU_ZERO_ON_FAILURE},
};

static bool matches(const char *pattern, const char *text)
{
    return !pattern || fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static bool applies(const struct quirk *quirk, struct pmu *pmu, const char *model)
{
    if ((quirk->core_model || quirk->core_alias) && !pmu_has(pmu, PMU_CORE))
        return false;
    return matches(quirk->name, pmu->name) && matches(quirk->model, model) &&
           matches(quirk->core_model, model) &&
           (!quirk->core_alias || pmu_has_alias(pmu, quirk->core_alias));
}

void quirks_apply(struct pmu *pmu, const char *model)
{
    pmu->flags = pmu->has_cpus ? PMU_CORE : 0;
    pmu->group_max = GROUP_MAX;
    if (pmu->type != PERF_TYPE_RAW && quirks_name_of_type(pmu->type))
        pmu->flags |= PMU_KERNEL_TYPE | PMU_UNLIMITED;
    for (const struct quirk *quirk = quirks; quirk < quirks + COUNT_OF(quirks); quirk++) {
        if (!applies(quirk, pmu, model))
            continue;
        pmu->flags |= quirk->flags;
        pmu->unprobed |= quirk->unprobed;
        if (quirk->group_max)
            pmu->group_max = quirk->group_max;
        if (quirk->read_interval_s)
            pmu->read_interval_s = quirk->read_interval_s;
    }
}

bool quirks_know_pmu(const char *name)
{
    for (const struct quirk *quirk = quirks; quirk < quirks + COUNT_OF(quirks); quirk++)
        if (quirk->name && matches(quirk->name, name))
            return true;
    return false;
}

const char *quirks_name_of_type(uint32_t type)
{
    static const char *const names[] = {[PERF_TYPE_SOFTWARE] = SOFTWARE_PMU_NAME,
                                        [PERF_TYPE_TRACEPOINT] = "tracepoint",
                                        [PERF_TYPE_RAW] = CORE_PMU_NAME,
                                        [PERF_TYPE_BREAKPOINT] = "breakpoint"};

    return type < COUNT_OF(names) ? names[type] : NULL;
}

/* Any other unit is the family's name, but for "uncore_". */
const char *quirks_pmu_of_unit(const char *unit)
{
    static const char *const units[][2] = {
        {"default_core", NULL},   {"cbo", "uncore_cbox"},   {"sbo", "uncore_sbox"},
        {"qpi ll", "uncore_qpi"}, {"upi ll", "uncore_upi"}, {"imph-u", "uncore_arb"},
        {"l3pmc", "amd_l3"},      {"dfpmc", "amd_df"},      {"umcpmc", "amd_umc"},
        {"cpu-m-cf", "cpum_cf"},  {"cpu-m-sf", "cpum_sf"},  {"pai-crypto", "pai_crypto"},
        {"pai-ext", "pai_ext"},
    };

    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcmp(unit, units[i][0]) == 0)
            return units[i][1];
    return unit;
}
