/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options of each command. */
#pragma once

#include "tools/pcp-perfevent/commands.h"

/* A line for each. */
void options_explain(FILE *stream, const char *command);
/*
 * Fills in all but the invocation's pool. False, after libpcp's complaint, if an option is unknown
 * or incomplete. Exits if its argument is no good.
 */
bool options_read(const char *command, int argc, char **argv, struct invocation *invocation);
