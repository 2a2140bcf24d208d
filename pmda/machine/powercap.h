/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the powercap class says of a package's RAPL. */
#pragma once

#include "machine/machine.h"

/*
 * The `bound` ("max" or "min") of the constraint "long_term" or "short_term", in milliwatts;
 * or -ENODEV without a zone for the package, and -ENODATA if the zone does not give it.
 */
int64_t powercap_limit(struct machine *machine, int package, const char *constraint,
                       const char *bound);
/* Whether it has a zone for the whole platform's energy, which needs a register that has moved. */
bool powercap_measures_platform(struct machine *machine, int package);
