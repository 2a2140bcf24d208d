/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the drivers call in place of hardware. A change here recompiles all of them. */
#ifndef LAB_SIMULATION_H
#define LAB_SIMULATION_H

#include <linux/pci.h>
#include <linux/perf_event.h>

int lab_rdmsr_safe(u32 msr, u64 *value);
u64 lab_rdmsr(u32 msr);
int lab_wrmsr(u32 msr, u64 value);
u64 lab_rdpmc(u32 index);
u64 lab_rdtsc(void);
void lab_cpuid(u32 leaf, u32 *eax, u32 *ebx, u32 *ecx, u32 *edx);
u32 lab_cpuid_ebx(u32 leaf);
bool lab_cpu_has(unsigned feature);
u8 lab_hybrid_cpu_type(void);

struct pci_dev *lab_pci_get_device(unsigned device, struct pci_dev *after);
struct pci_dev *lab_pci_get_slot(unsigned bus, unsigned devfn);
u16 lab_pci_next_capability(const struct pci_dev *dev, u16 after);
int lab_pci_read(const struct pci_dev *dev, int offset, u32 *value);
int lab_pci_write(const struct pci_dev *dev, int offset, u32 value);
int lab_pci_register_driver(struct pci_driver *driver);
void *lab_ioremap(u64 address);
u64 lab_mmio_read(const void *address);
void lab_mmio_write(u32 value, void *address);

bool lab_is_powervm(void);
int lab_pmu_register(struct pmu *pmu, const char *name, int type);

#endif
