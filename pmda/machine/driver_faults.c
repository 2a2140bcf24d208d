/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/driver_faults.h"

#include <string.h>

static const char *kernel_release(struct machine *machine)
{
    return sysfs_read_cached(&machine->cache, "%s/sys/kernel/osrelease", machine->procfs);
}

/*
 * Since Linux 6.11, spr_update_device_location() gives every link the PCI device of link 0, and 7.2
 * still does. sysfs does not show it. A distribution's older kernel may have the change too, and
 * then has the function that came with it.
 */
static bool links_share_registers(struct machine *machine)
{
    const char *release = kernel_release(machine);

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

/*
 * The fault came in Linux 6.2 and was fixed in 7.3, by commit e4c7c401c6b9. Both changes were
 * backported, the first as far as RHEL 9's 5.14, and nothing shows whether a kernel has them.
 */
bool cgroup_times_may_be_wrong(struct machine *machine, const struct pmu *pmu)
{
    const char *release = pmu_has(pmu, PMU_CORE) ? kernel_release(machine) : NULL;

    return release && strverscmp(release, "5.14") >= 0 && strverscmp(release, "7.3") < 0;
}
