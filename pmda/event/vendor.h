/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of the vendors' event tables. */
#pragma once

#include "event/lookup.h"

/* False for stock's "pmu.alias" and libpfm's forms, which are no reason to read the tables. */
bool vendor_may_have(const struct lookup *lookup, const char *name);
/* False for the kernel's own PMUs and the hypervisor's, which no table describes. */
bool vendor_may_describe(const struct pmu *pmu);
/* The PMUs for which the tables have the event: every core type, or every box. */
pmu_list vendor_pmus(const struct lookup *lookup, const char *name);
/* NULL if the tables have no such event for this PMU. */
const struct alias *vendor_alias(const struct lookup *lookup, struct pmu *pmu, const char *name);
