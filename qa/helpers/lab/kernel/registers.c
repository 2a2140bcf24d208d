/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The instructions by which drivers reach a CPU. QEMU's CPU model says which CPU it is. */
#include "intel_uncore.h" /* for the x86 drivers' own header, which has no include guard */

#define TSC_PER_NANOSECOND 2

DEFINE_RAW_SPINLOCK(registers_lock);
static DEFINE_PER_CPU(bool, overflowed);

/* What a read takes where it traps to a hypervisor. */
static unsigned read_us;
module_param(read_us, uint, 0644);

struct core_clocks {
    u64 since, aperf, mperf;
};
static DEFINE_PER_CPU(struct core_clocks, core_clocks);

static const struct core_clocks *core_clocks_advance(void)
{
    struct core_clocks *clocks = this_cpu_ptr(&core_clocks);
    unsigned cpu = smp_processor_id();
    unsigned actual = rate_on_this_cpu(rate_of(WEIGHT_CYCLES, cpu), EVENT_CYCLES);
    unsigned nominal = rate_on_this_cpu(rate_of(WEIGHT_REF_CYCLES, cpu), EVENT_REF_CYCLES);
    u64 work = clock_work();

    clocks->aperf += rate_count(actual, clocks->since, work);
    clocks->mperf += rate_count(nominal, clocks->since, work);
    clocks->since = work;
    return clocks;
}

/* Counters that always run and cannot be written: those of the msr and cstate drivers. */
static bool free_running_read(u32 msr, u64 *value)
{
    unsigned cpu = smp_processor_id(), rate;

    switch (msr) {
    case MSR_IA32_APERF:
        *value = core_clocks_advance()->aperf;
        return true;
    case MSR_IA32_MPERF:
        *value = core_clocks_advance()->mperf;
        return true;
    case MSR_SMI_COUNT:
        rate = 0;
        break;
    case MSR_PPERF:
    case MSR_CORE_C1_RES:
    case MSR_CORE_C3_RESIDENCY ... MSR_CORE_C7_RESIDENCY:
        rate = rate_of(rate_weight(msr, 0), cpu);
        break;
    case MSR_PKG_C2_RESIDENCY:
    case MSR_PKG_C3_RESIDENCY ... MSR_PKG_C7_RESIDENCY:
    case MSR_PKG_C8_RESIDENCY ... MSR_PKG_C10_RESIDENCY:
        rate = rate_of_box(msr, this_socket(), 0);
        break;
    default:
        return false;
    }
    *value = rate_count(rate, 0, clock_work());
    return true;
}

static bool msr_access(u32 msr, u64 *value, bool write)
{
    if (lab_is_powervm())
        return false;
    guard(raw_spinlock_irqsave)(&registers_lock);
    if (is_amd() ? amd_access(msr, value, write)
                 : intel_core_access(msr, value, write) || intel_uncore_access(msr, value, write))
        return true;
    return !write && !is_guest() && (rapl_read(msr, value) || free_running_read(msr, value));
}

int lab_rdmsr_safe(u32 msr, u64 *value)
{
    *value = 0;
    tally_register_read();
    if (read_us)
        clock_advance((u64)read_us * NSEC_PER_USEC);
    return msr_access(msr, value, false) ? 0 : -EIO;
}

/* Registers that do not affect counting, such as those for branch records, read as 0. */
u64 lab_rdmsr(u32 msr)
{
    u64 value;

    lab_rdmsr_safe(msr, &value);
    return value;
}

int lab_wrmsr(u32 msr, u64 value)
{
    tally_register_write(msr, value);
    return msr_access(msr, &value, true) ? 0 : -EIO;
}

u64 lab_rdpmc(u32 index)
{
    return lab_rdmsr(is_amd() ? amd_pmc_register(index) : intel_core_pmc_register(index));
}

u64 lab_rdtsc(void)
{
    return TSC_PER_NANOSECOND * clock_now();
}

void lab_cpuid(u32 leaf, u32 *eax, u32 *ebx, u32 *ecx, u32 *edx)
{
    if (leaf == 0xa)
        intel_core_cpuid(eax, ebx, ecx, edx);
    else if (leaf == EXT_PERFMON_DEBUG_FEATURES)
        amd_cpuid(eax, ebx, ecx, edx);
    else
        cpuid(leaf, eax, ebx, ecx, edx);
}

u32 lab_cpuid_ebx(u32 leaf)
{
    u32 eax, ebx, ecx, edx;

    lab_cpuid(leaf, &eax, &ebx, &ecx, &edx);
    return ebx;
}

bool lab_cpu_has(unsigned feature)
{
    /* Some drivers refuse a guest. The rest of the kernel needs to know, for its spin locks. */
    if (feature == X86_FEATURE_HYPERVISOR)
        return is_guest();
    if (test_bit(feature, (unsigned long *)boot_cpu_data.x86_capability))
        return true;
    if (lab_is_powervm())
        return false;
    return (feature == X86_FEATURE_APERFMPERF && !is_guest()) ||
           (is_amd() ? amd_has(feature) : intel_core_has(feature));
}

void core_counter_add(u64 *counter, u64 count)
{
    if ((*counter ^ (*counter + count)) >> 47)
        this_cpu_write(overflowed, true);
    *counter = (*counter + count) & COUNTER_MASK;
}

/*
 * No overflow interrupt is simulated, so nothing can be sampled. For counting, all that its handler
 * does is read the counters before they have gone full circle, which takes hours.
 */
void core_counters_collect(void)
{
    struct cpu_hw_events *cpuc = this_cpu_ptr(&cpu_hw_events);
    unsigned index;

    lab_rdpmc(0);
    core_clocks_advance();
    if (!this_cpu_xchg(overflowed, false))
        return;
    for_each_set_bit(index, cpuc->active_mask, X86_PMC_IDX_MAX) cpuc->events[index]->pmu->read(
        cpuc->events[index]);
}

/* The drivers test these two features in ways that cannot be redirected. */
static int __init perfmon_start(void)
{
    if (!lab_is_powervm() && !is_amd())
        set_cpu_cap(&boot_cpu_data, X86_FEATURE_ARCH_PERFMON);
    return 0;
}
/* The core driver starts at this level too, but our directory is linked first. */
early_initcall(perfmon_start);

static int __init amd_rapl_start(void)
{
    if (is_amd())
        set_cpu_cap(&boot_cpu_data, X86_FEATURE_RAPL);
    return 0;
}
/* The other CPUs take away the features that they lack as they start. */
subsys_initcall(amd_rapl_start);
