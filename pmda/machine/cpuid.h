/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The id by which perf chooses a CPU's event tables. */
#pragma once

#include "machine/machine.h"

/*
 * "GenuineIntel-6-8F-8", a PVR, a MIDR, "IBM,3931,704,A01,3.7,002f"; or $PERF_CPUID. On Arm each
 * core PMU has its own. NULL if it is unknown, with errno set if reading again may help.
 */
const char *cpuid_read(struct pool *pool, const struct machine *machine, const struct pmu *core);
