/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the #literals of perf's formulas are on this machine. */
#pragma once

#include "config/expr.h"
#include "machine/machine.h"

/* Of CPUs that have been seen online. */
void literals_count(const struct topology *topology, const struct idset *cpus,
                    double counts[LITERAL_COUNTS]);
bool literal_smt_is_on(const struct topology *topology);
/*
 * `counted` is the CPUs whose whole work is counted, and `core` the core PMU that is meant.
 * Returns NULL, or "cause; cure".
 */
const char *literal_read(struct machine *machine, struct pmu *core, const struct idset *counted,
                         enum literal literal, double *value);
