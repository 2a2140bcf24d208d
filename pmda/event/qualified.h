/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events that name their PMU: "pmu.alias" and "pmu/terms/", for a PMU or a family of boxes. */
#pragma once

#include "event/lookup.h"

bool qualified_pmu_exists(const struct lookup *lookup, const char *pmu_name);
const char *qualified_lookup(const struct lookup *lookup, const char *pmu_name,
                             const term_list *terms, template_list *templates);
