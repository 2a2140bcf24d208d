/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Intel's core PMU: general and fixed counters, and the topdown fractions of PERF_METRICS. */
#include "lab.h"

#define GENERAL 8
#define FIXED 4
#define SLOTS_COUNTER 3
#define METRICS 8
#define FULL_WIDTH_WRITES BIT_ULL(13)
#define HAS_PERF_METRICS BIT_ULL(15)

enum {
    RETIRING,
    BAD_SPECULATION,
    FRONT_END,
    BACK_END
};
static const unsigned metric_weights[METRICS] = {240, 60, 120, 180, 30, 45, 75, 108};
static const u64 fixed_events[FIXED] = {0x00c0, 0x003c, 0x0300, 0x0400};

struct intel_core {
    u64 since, stalled;
    u64 global_control, fixed_control, offcore[2], load_latency, frontend;
    u64 select[GENERAL], general[GENERAL], fixed[FIXED], metrics[METRICS];
};
static DEFINE_PER_CPU(struct intel_core, intel_cores);

/* The last so many CPUs of an Alder Lake. */
static unsigned efficiency_cores;
module_param(efficiency_cores, uint, 0444);

/* The percentage of retiring slots that are back-end bound instead. */
static struct level stall;
module_param_cb(stall, &level_ops, &stall, 0644);

/* If it is set, the machine is a VM with so many general counters, and a PMU as KVM offers one. */
static unsigned guest_counters;
module_param(guest_counters, uint, 0444);

bool is_guest(void)
{
    return guest_counters;
}

static bool is_skylake(void)
{
    return boot_cpu_data.x86_vfm == INTEL_SKYLAKE_X;
}

bool intel_core_has(unsigned feature)
{
    return feature == X86_FEATURE_PDCM || (feature == X86_FEATURE_HYBRID_CPU && efficiency_cores);
}

u8 lab_hybrid_cpu_type(void)
{
    if (!efficiency_cores)
        return 0;
    return smp_processor_id() < nr_cpu_ids - efficiency_cores ? 0x40 : 0x20;
}

/* A hybrid CPU reports what its two kinds of core have in common. */
void intel_core_cpuid(u32 *eax, u32 *ebx, u32 *ecx, u32 *edx)
{
    unsigned general = is_skylake() ? 4 : efficiency_cores ? 6 : GENERAL;
    unsigned fixed = is_skylake() || efficiency_cores ? 3 : FIXED;
    unsigned version = is_skylake() ? 4 : 5;
    bool any_thread_deprecated = !is_skylake();

    if (is_guest()) {
        version = 2;
        general = guest_counters;
        fixed = 3;
    }
    *eax = version | general << 8 | 48 << 16 | 8 << 24;
    *ebx = 0;
    *ecx = BIT(fixed) - 1;
    *edx = fixed | 48 << 5 | any_thread_deprecated << 15;
}

u32 intel_core_pmc_register(u32 index)
{
    if (index & INTEL_PMC_FIXED_RDPMC_METRICS)
        return MSR_PERF_METRICS;
    return (index & INTEL_PMC_FIXED_RDPMC_BASE ? MSR_CORE_PERF_FIXED_CTR0 : MSR_IA32_PMC0) +
           (u8)index;
}

/* The second event of an offcore pair counts what the first does, with a register of its own. */
static unsigned general_rate(const struct intel_core *core, u64 select)
{
    switch ((u16)select) {
    case 0x012a:
    case 0x01b7:
        return rate_of_select(select, core->offcore[0]);
    case 0x012b:
        return rate_of_select((select & ~0xffffULL) | 0x012a, core->offcore[1]);
    case 0x01bb:
    case 0x02b7:
        return rate_of_select((select & ~0xffffULL) | 0x01b7, core->offcore[1]);
    case 0x01cd:
        return rate_of_select(select, core->load_latency);
    case 0x01c6:
        return rate_of_select(select, core->frontend);
    default:
        return rate_of_select(select, 0);
    }
}

static unsigned fixed_rate(const struct intel_core *core, unsigned index)
{
    u64 bits = core->fixed_control >> 4 * index;

    if (!(core->global_control & BIT_ULL(INTEL_PMC_IDX_FIXED + index)))
        return 0;
    return rate_of_select(fixed_events[index] | ARCH_PERFMON_EVENTSEL_ENABLE |
                              (bits & INTEL_FIXED_0_KERNEL ? ARCH_PERFMON_EVENTSEL_OS : 0) |
                              (bits & INTEL_FIXED_0_USER ? ARCH_PERFMON_EVENTSEL_USR : 0) |
                              (bits & INTEL_FIXED_0_ANYTHREAD ? ARCH_PERFMON_EVENTSEL_ANY : 0),
                          0);
}

static void metrics_advance(struct intel_core *core, u64 work, u64 stalled)
{
    unsigned unit = fixed_rate(core, SLOTS_COUNTER) / WEIGHT_SLOTS;
    u64 moved = (stalled - core->stalled) * unit * metric_weights[RETIRING] / 400;

    if (!unit || !(core->global_control & BIT_ULL(GLOBAL_CTRL_EN_PERF_METRICS)))
        return;
    for (int i = 0; i < METRICS; i++)
        core->metrics[i] += rate_count(unit * metric_weights[i], core->since, work);
    moved = min(moved, core->metrics[RETIRING]);
    core->metrics[RETIRING] -= moved;
    core->metrics[BACK_END] += moved;
}

static void intel_core_advance(struct intel_core *core)
{
    u64 work = clock_work();

    if (work == core->since)
        return;
    u64 stalled = level_sum(&stall);

    for (int i = 0; i < GENERAL; i++) {
        if (core->global_control & BIT_ULL(i) && core->select[i] & ARCH_PERFMON_EVENTSEL_ENABLE)
            core_counter_add(&core->general[i],
                             rate_count(general_rate(core, core->select[i]), core->since, work));
    }
    for (int i = 0; i < FIXED; i++)
        core_counter_add(&core->fixed[i], rate_count(fixed_rate(core, i), core->since, work));
    metrics_advance(core, work, stalled);
    core->since = work;
    core->stalled = stalled;
}

/* Each byte is a share of the slots counter, in 255ths. Level 1 adds up to 255. */
static bool metrics_exchange(struct intel_core *core, u64 *value, bool write)
{
    u64 slots = core->fixed[SLOTS_COUNTER];
    u8 *shares = (u8 *)value;

    for (int i = 0; i < METRICS; i++) {
        if (write)
            core->metrics[i] = slots * shares[i] / 255;
        else if (!slots)
            shares[i] = 0;
        else if (i == BACK_END)
            shares[i] = 255 - shares[RETIRING] - shares[BAD_SPECULATION] - shares[FRONT_END];
        else /* A third, as a half would leave some shares on the edge between two values. */
            shares[i] = min(255ULL, (core->metrics[i] * 255 + slots / 3) / slots);
    }
    return true;
}

bool intel_core_access(u32 msr, u64 *value, bool write)
{
    struct intel_core *core = this_cpu_ptr(&intel_cores);

    intel_core_advance(core);
    switch (msr) {
    case MSR_P6_EVNTSEL0 ... MSR_P6_EVNTSEL0 + GENERAL - 1:
        return exchange(&core->select[msr - MSR_P6_EVNTSEL0], value, write);
    case MSR_IA32_PMC0 ... MSR_IA32_PMC0 + GENERAL - 1:
        return exchange(&core->general[msr - MSR_IA32_PMC0], value, write);
    case MSR_CORE_PERF_FIXED_CTR0 ... MSR_CORE_PERF_FIXED_CTR0 + FIXED - 1:
        return exchange(&core->fixed[msr - MSR_CORE_PERF_FIXED_CTR0], value, write);
    case MSR_CORE_PERF_FIXED_CTR_CTRL:
        return exchange(&core->fixed_control, value, write);
    case MSR_CORE_PERF_GLOBAL_CTRL:
        return exchange(&core->global_control, value, write);
    case MSR_OFFCORE_RSP_0 ... MSR_OFFCORE_RSP_1:
        return exchange(&core->offcore[msr - MSR_OFFCORE_RSP_0], value, write);
    case MSR_PEBS_LD_LAT_THRESHOLD:
        return exchange(&core->load_latency, value, write);
    case MSR_PEBS_FRONTEND:
        return exchange(&core->frontend, value, write);
    case MSR_PERF_METRICS:
        return metrics_exchange(core, value, write);
    case MSR_IA32_PERF_CAPABILITIES:
        *value = FULL_WIDTH_WRITES | (is_skylake() || is_guest() ? 0 : HAS_PERF_METRICS);
        return !write;
    default:
        return false;
    }
}
