/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the parts of the simulated hardware share. Their controls are in /sys/module/lab. */
#ifndef LAB_H
#define LAB_H

#include "simulation.h"

#include <asm/cpu_device_id.h>
#include <asm/intel-family.h>
#include <linux/moduleparam.h>

#define COUNTER_MASK GENMASK_ULL(47, 0)
#define SOCKETS 2

/* clock.c: the guest's time, and the work done in it. At a load of 100% they run alike. */
u64 clock_now(void);
u64 clock_work(void);
void clock_hold(void);
void clock_release(void);
void clock_advance(u64 nanoseconds);

/* A level that tests set, summed over the work done. */
struct level {
    unsigned value;
    u64 sum, since;
};
extern const struct kernel_param_ops level_ops;
u64 level_sum(const struct level *level);

/* rate.c: a rate is in quarter counts for each microsecond of work. */
enum {
    WEIGHT_CYCLES = 100,
    WEIGHT_REF_CYCLES = 80,
    WEIGHT_SLOTS = 600
};
enum {
    EVENT_CYCLES = 0x003c,
    EVENT_INSTRUCTIONS = 0x00c0,
    EVENT_REF_CYCLES = 0x0300
};
unsigned rate_weight(u64 config, u64 config1);
unsigned rate_of(unsigned weight, unsigned place);
unsigned rate_of_box(u64 config, unsigned socket, unsigned box);
unsigned rate_of_select(u64 select, u64 config1);
unsigned rate_on_this_cpu(unsigned rate, u64 config);
u64 rate_count(unsigned rate, u64 from, u64 to);

/* registers.c holds the lock around each of these. False means that there is no such register. */
extern raw_spinlock_t registers_lock;
bool intel_core_access(u32 msr, u64 *value, bool write);
bool intel_uncore_access(u32 msr, u64 *value, bool write);
bool amd_access(u32 msr, u64 *value, bool write);
bool rapl_read(u32 msr, u64 *value);

u32 intel_core_pmc_register(u32 index);
u32 amd_pmc_register(u32 index);
void intel_core_cpuid(u32 *eax, u32 *ebx, u32 *ecx, u32 *edx);
void amd_cpuid(u32 *eax, u32 *ebx, u32 *ecx, u32 *edx);
bool intel_core_has(unsigned feature);
bool amd_has(unsigned feature);
bool is_guest(void);

/* kvm.c: how much of the work an event select counts, by its host-only and guest-only bits. */
unsigned amd_percent_counted(u64 select);

/* Adds to a core counter, noting when real hardware would have interrupted. */
void core_counter_add(u64 *counter, u64 count);
void core_counters_collect(void);

static inline bool exchange(u64 *reg, u64 *value, bool write)
{
    if (write)
        *reg = *value;
    else
        *value = *reg;
    return true;
}

static inline bool is_amd(void)
{
    return boot_cpu_data.x86_vendor == X86_VENDOR_AMD;
}

static inline unsigned this_socket(void)
{
    return topology_physical_package_id(smp_processor_id());
}

/* hypervisor.c and hv_24x7.c */
u64 hypervisor_counter(u64 config, u64 config1);
long hv_24x7_catalog_page(void *page, unsigned long index);
long hv_24x7_data(const void *requests, void *results, size_t size);
enum {
    HV_SOCKETS = 2,
    HV_CHIPS_PER_SOCKET = 2,
    HV_CORES_PER_CHIP = 40
};

void tally_hypervisor_call(void);
void tally_register_read(void);
void tally_register_write(u32 msr, u64 value);

#endif
