/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints `check`'s report, for people or as JSON. */
#pragma once

#include "tools/pcp-perfevent/check_results.h"
#include "tools/pcp-perfevent/commands.h"

void check_print_text(struct invocation *invocation, const struct collector *collector,
                      const struct catalog *catalog);
void check_print_json(struct invocation *invocation, const struct collector *collector,
                      const struct catalog *catalog);
