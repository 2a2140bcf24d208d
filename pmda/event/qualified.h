/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Aliases and terms: "pmu.alias" and "pmu/terms/" for a PMU or a family, and "alias/terms/". */
#pragma once

#include "event/lookup.h"

bool qualified_pmu_exists(const struct lookup *lookup, const char *pmu_name);
const char *qualified_lookup(const struct lookup *lookup, const char *pmu_name,
                             const term_list *terms, template_list *templates);
/* These take an alias without its PMU, and add nothing if no PMU has it. */
const char *qualified_find_sysfs(const struct lookup *lookup, const char *alias,
                                 const term_list *terms, template_list *templates);
const char *qualified_find_vendor(const struct lookup *lookup, const char *alias,
                                  const term_list *terms, template_list *templates);
/* One template for all the PMUs. */
const char *qualified_find_on(const struct lookup *lookup, const pmu_list *pmus, const char *alias,
                              const term_list *terms, template_list *templates);
