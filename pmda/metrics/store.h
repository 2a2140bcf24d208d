/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The metrics under perfevent.control, to which root stores to reload or to count processes. */
#pragma once

#include "metrics/agent.h"

/* Follows the conventions of pmdaStore(). */
int agent_store(struct agent *agent, const pmdaResult *request);
/* Has the collector count the most that any client demands. */
void agent_update_demand(struct agent *agent);
