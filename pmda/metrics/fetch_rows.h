/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of a fetch that is about metrics whose instances are rows. */
#pragma once

#include "metrics/agent.h"

/* Before collector_read(), for a counter or its duty cycle. */
void agent_want_rows(struct agent *agent, const struct metric *metric, struct selection selection);
/* After it. `numbers` has one for each slot if the metric is a formula's, and is otherwise NULL. */
void agent_fill_rows(struct agent *agent, const struct metric *metric, struct selection selection,
                     const double *numbers);
