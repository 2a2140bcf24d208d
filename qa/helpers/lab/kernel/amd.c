/* SPDX-License-Identifier: GPL-2.0-or-later */
/* AMD's counters: core, L3, data fabric and, from Zen 4 on, memory controllers (UMC). */
#include "lab.h"

#define CORE_COUNTERS 6
#define L3_COUNTERS 6
#define FABRIC_COUNTERS 16
#define UMCS 2
#define COUNTERS_PER_UMC 4
#define UMC_COUNTERS (UMCS * COUNTERS_PER_UMC)
#define UMC_OVERFLOW BIT_ULL(48)

/* Each select is followed by its counter. */
struct pair {
    u64 select, counter, since;
};

static DEFINE_PER_CPU(struct pair[CORE_COUNTERS], amd_cores);
static DEFINE_PER_CPU(u64, amd_global_control);
static struct {
    struct pair l3[L3_COUNTERS], fabric[FABRIC_COUNTERS], umc[UMC_COUNTERS];
} amd_sockets[SOCKETS];

static bool is_zen4(void)
{
    return boot_cpu_data.x86_model >= 0x10;
}

bool amd_has(unsigned feature)
{
    return feature == X86_FEATURE_PERFCTR_CORE || feature == X86_FEATURE_PERFCTR_NB ||
           feature == X86_FEATURE_PERFCTR_LLC || feature == X86_FEATURE_TOPOEXT ||
           (feature == X86_FEATURE_PERFMON_V2 && is_zen4());
}

void amd_cpuid(u32 *eax, u32 *ebx, u32 *ecx, u32 *edx)
{
    *eax = 1;
    *ebx = CORE_COUNTERS | FABRIC_COUNTERS << 10 | UMC_COUNTERS << 16;
    *ecx = BIT(UMCS) - 1;
    *edx = 0;
}

/* RDPMC numbers the core's counters, four of the fabric's, the L3's, then the fabric's others. */
u32 amd_pmc_register(u32 index)
{
    if (index < 6)
        return MSR_F15H_PERF_CTR + 2 * index;
    if (index >= 10 && index < 16)
        return MSR_F16H_L2I_PERF_CTR + 2 * (index - 10);
    return MSR_F15H_NB_PERF_CTR + 2 * (index - (index < 10 ? 6 : 12));
}

static u64 pair_advance(struct pair *pair, unsigned rate)
{
    u64 since = pair->since;

    pair->since = clock_work();
    return rate_count(rate, since, pair->since);
}

static bool pair_exchange(struct pair *pair, u32 msr, u64 *value, bool write)
{
    return exchange(msr & 1 ? &pair->counter : &pair->select, value, write);
}

static void amd_core_advance(struct pair *pairs)
{
    u64 enabled = is_zen4() ? this_cpu_read(amd_global_control) : ~0ULL, work = clock_work();

    for (int i = 0; i < CORE_COUNTERS && pairs[i].since != work; i++) {
        unsigned rate = enabled & BIT(i) ? rate_of_select(pairs[i].select, 0) : 0;

        rate = (u64)rate * amd_percent_counted(pairs[i].select) / 100;
        core_counter_add(&pairs[i].counter, pair_advance(&pairs[i], rate));
    }
}

/* These wrap at 48 bits, and no interrupt tells the driver. */
static bool uncore_exchange(struct pair *pair, u64 event_bits, u32 msr, u64 *value, bool write)
{
    bool enabled = pair->select & ARCH_PERFMON_EVENTSEL_ENABLE;
    unsigned rate = enabled ? rate_of_box(pair->select & event_bits, this_socket(), 0) : 0;

    pair->counter = (pair->counter + pair_advance(pair, rate)) & COUNTER_MASK;
    return pair_exchange(pair, msr, value, write);
}

/* These stop at the top, until they are written. */
static bool umc_exchange(unsigned index, u32 msr, u64 *value, bool write)
{
    struct pair *pair = &amd_sockets[this_socket()].umc[index];
    unsigned rate = rate_of_box(pair->select & AMD64_PERFMON_V2_RAW_EVENT_MASK_UMC, this_socket(),
                                index / COUNTERS_PER_UMC);

    pair->counter += pair_advance(pair, pair->select & AMD64_PERFMON_V2_ENABLE_UMC ? rate : 0);
    if (pair->counter > COUNTER_MASK)
        pair->counter = COUNTER_MASK | UMC_OVERFLOW;
    return pair_exchange(pair, msr, value, write);
}

bool amd_access(u32 msr, u64 *value, bool write)
{
    struct pair *core = *this_cpu_ptr(&amd_cores);
    typeof(amd_sockets[0]) *socket = &amd_sockets[this_socket()];

    switch (msr) {
    case MSR_F15H_PERF_CTL ... MSR_F15H_PERF_CTL + 2 * CORE_COUNTERS - 1:
        amd_core_advance(core);
        return pair_exchange(&core[(msr - MSR_F15H_PERF_CTL) / 2], msr, value, write);
    case MSR_AMD64_PERF_CNTR_GLOBAL_CTL:
        amd_core_advance(core);
        return exchange(this_cpu_ptr(&amd_global_control), value, write);
    case MSR_F16H_L2I_PERF_CTL ... MSR_F16H_L2I_PERF_CTL + 2 * L3_COUNTERS - 1:
        return uncore_exchange(&socket->l3[(msr - MSR_F16H_L2I_PERF_CTL) / 2], 0xffff, msr, value,
                               write);
    case MSR_F15H_NB_PERF_CTL ... MSR_F15H_NB_PERF_CTL + 2 * FABRIC_COUNTERS - 1:
        return uncore_exchange(&socket->fabric[(msr - MSR_F15H_NB_PERF_CTL) / 2],
                               ~ARCH_PERFMON_EVENTSEL_ENABLE, msr, value, write);
    case MSR_F19H_UMC_PERF_CTL ... MSR_F19H_UMC_PERF_CTL + 2 * UMC_COUNTERS - 1:
        return umc_exchange((msr - MSR_F19H_UMC_PERF_CTL) / 2, msr, value, write);
    default:
        return false;
    }
}
