/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Has the agent count every process for as long as the current context lasts. */
#pragma once

#include "collector/collector.h"

/* Returns 0 once perfevent.task is served, or PCP's error. */
int demand_tasks(enum demand demand);
