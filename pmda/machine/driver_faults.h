/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The PMUs whose counts cannot be made right, because of a fault in the kernel's driver. */
#pragma once

#include "machine/machine.h"

/* NULL, or "cause; cure". The PMU's quirks must have been applied. */
const char *driver_fault(struct machine *machine, const struct pmu *pmu);
