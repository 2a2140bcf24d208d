/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/driver_faults.h"

#include <string.h>

/*
 * Since Linux 6.11, spr_update_device_location() gives every link the PCI device of link 0, and 7.2
 * still does. sysfs does not show it. A distribution's older kernel may have the change too, and
 * then has the function that came with it.
 */
static bool links_share_registers(struct machine *machine)
{
    const char *release =
        sysfs_read_cached(&machine->cache, "%s/sys/kernel/osrelease", machine->procfs);

    if (release && strverscmp(release, "6.11") >= 0)
        return true;
    return sysfs_may_have_symbol(&machine->cache, machine->procfs, LINK_0_FAULT_SYMBOL);
}

const char *driver_fault(struct machine *machine, const struct pmu *pmu)
{
    if (pmu_has(pmu, PMU_MAY_BE_LINK_0) && links_share_registers(machine))
        return "this kernel's driver gives every link the registers of link 0; count link 0 alone, "
               "or use a kernel without Linux 6.11's uncore driver";
    if (pmu_has(pmu, PMU_CLEARED_BY_OPEN))
        return "its driver clears all its counters when any program opens an event, and stops them "
               "when one is closed; use perf stat for a single measurement";
    return NULL;
}
