/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Forced into POWER's hypervisor drivers, so that they compile for x86: an SMT8 Power10. */
#include "simulation.h"

#include <linux/io.h>

/* These headers need a POWER compiler, so their guards are set and the little they give is here. */
#define _ASM_POWERPC_CPUTHREADS_H
#define __ASM_POWERPC_FIRMWARE_H
#define _POWERPC_RTAS_H

#define threads_per_core 8
#define firmware_has_feature(feature) lab_is_powervm()
#define mfspr(register) (PVR_POWER10 << 16)
#define PVR_VER(pvr) ((pvr) >> 16)
#define PVR_POWER8E 0x4b
#define PVR_POWER8NVL 0x4c
#define PVR_POWER8 0x4d
#define PVR_POWER10 0x80

/* Our hypervisor lives in the kernel's address space. */
#undef virt_to_phys
#define virt_to_phys(address) ((unsigned long)(address))
#define vmalloc_to_phys(address) ((unsigned long)(address))

#define perf_pmu_register(pmu, name, type) lab_pmu_register(pmu, name, type)
