/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints the agent's status, for people or as JSON. */
#pragma once

#include "tools/pcp-perfevent/agent_status.h"

/* These two also ask the current context whether it is logged. */
void status_print_text(struct pool *pool, const struct agent_status *status, bool verbose);
void status_print_json(struct pool *pool, const struct agent_status *status);
/* One line each. Returns how many notes of skipped optional lines it left out. */
size_t status_print_problems(const struct agent_status *status, bool with_skipped);
