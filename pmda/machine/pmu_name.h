/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How perf matches the names of PMUs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The length of the name without a box's suffix: "_3", or an address such as "_27ffe0202". */
size_t pmu_name_family_length(const char *name);
/* Whether the name is the family's own, or a box's. "uncore_" may be left off the family. */
bool pmu_name_is_of_family(const char *name, const char *family);
/* The same for a shell pattern. */
bool pmu_name_matches(const char *name, const char *pattern);
/* A table's unit is a family, or has several parts: "hisi_sccl,ddrc" is hisi_sccl1_ddrc0's. */
bool pmu_name_is_of_unit(const char *name, const char *unit);
