/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults in the kernel that make a PMU's counts wrong, and that sysfs does not show. */
#pragma once

#include "machine/machine.h"

/* NULL, or "cause; cure". The PMU's quirks must have been applied. */
const char *driver_fault(struct machine *machine, const struct pmu *pmu);
/* Whether the kernel may misreport for how long a multiplexed cgroup event of this PMU ran. */
bool cgroup_times_may_be_wrong(struct machine *machine, const struct pmu *pmu);
