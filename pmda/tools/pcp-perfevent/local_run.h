/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a config as the agent would, inside this program. */
#pragma once

#include "collector/collector.h"
#include "tools/pcp-perfevent/commands.h"

/*
 * The config is the first operand, else the running agent's, else the default. Without the
 * privilege to count, it is a dry run.
 */
struct collector *local_run_start(struct invocation *invocation);
/* The same for the file at a path. The pool must outlast the collector. */
struct collector *local_run_start_file(struct pool *pool, const char *path);
/* The running agent's config file, or else the default one. */
const char *local_run_usual_config(struct invocation *invocation);
