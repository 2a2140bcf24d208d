/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Forced into every file of arch/x86/events, whose text stays as it is. */
#include "simulation.h"

#include <asm/cpu.h>
#include <linux/cacheinfo.h>
#include <linux/io.h>

#undef rdmsrl
#undef rdpmcl
#define rdmsrl(msr, value) ((value) = lab_rdmsr(msr))
#define rdmsrl_safe(msr, value) lab_rdmsr_safe(msr, value)
#define wrmsrl(msr, value) ((void)lab_wrmsr(msr, value))
#define wrmsrl_safe(msr, value) lab_wrmsr(msr, value)
#define rdpmcl(index, value) ((value) = lab_rdpmc(index))
#define rdtsc_ordered() lab_rdtsc()

/* The rest of the kernel would act on these features, and QEMU does not have them. */
#undef boot_cpu_has
#undef cpu_feature_enabled
#undef topology_amd_node_id
#define boot_cpu_has(feature) lab_cpu_has(feature)
#define cpu_feature_enabled(feature) lab_cpu_has(feature)
#define cpuid(...) lab_cpuid(__VA_ARGS__)
#define cpuid_ebx(leaf) lab_cpuid_ebx(leaf)
#define get_this_hybrid_cpu_type() lab_hybrid_cpu_type()
#define topology_amd_node_id(cpu) topology_physical_package_id(cpu)

#undef pci_register_driver
#define pci_register_driver(driver) lab_pci_register_driver(driver)
#define pci_get_device(vendor, device, after) lab_pci_get_device(device, after)
#define pci_get_domain_bus_and_slot(domain, bus, devfn) lab_pci_get_slot(bus, devfn)
#define pci_dev_put(dev) ((void)(dev))
#define pci_find_next_ext_capability(dev, after, id) lab_pci_next_capability(dev, after)
#define pci_read_config_dword(dev, offset, value) lab_pci_read(dev, offset, (u32 *)(value))
#define pci_write_config_dword(dev, offset, value) lab_pci_write(dev, offset, value)

#undef ioremap
#undef iounmap
#undef readl
#undef readq
#undef writel
#define ioremap(address, size) lab_ioremap(address)
#define iounmap(address) ((void)(address))
#define readl(address) ((u32)lab_mmio_read((const void *)(address)))
#define readq(address) lab_mmio_read((const void *)(address))
#define writel(value, address) lab_mmio_write(value, (void *)(address))

#define perf_pmu_register(pmu, name, type) lab_pmu_register(pmu, name, type)
