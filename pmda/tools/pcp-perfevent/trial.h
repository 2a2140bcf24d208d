/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a config as the agent would, inside this program. */
#pragma once

#include "collector/collector.h"
#include "tools/pcp-perfevent/commands.h"

/*
 * The config is the first operand, else the running agent's, else the default. Without the
 * privilege to count, the collector only pretends, and this returns false.
 */
bool trial_start(struct invocation *invocation, struct collector *collector);
/* "0-3,8" */
const char *trial_cpus(struct pool *pool, const place_list *places);
