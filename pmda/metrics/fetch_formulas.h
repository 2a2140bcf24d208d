/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of a fetch that is about formulas, each over the client's own interval. */
#pragma once

#include "metrics/agent.h"

/* Before collector_read(), for these of the catalog's metrics. */
void agent_want_formulas(struct agent *agent, const uint32_t *indices, size_t count);
