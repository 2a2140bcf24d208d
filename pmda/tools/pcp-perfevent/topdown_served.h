/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `topdown` from what the agent serves or an archive holds, or why there is nothing to show. */
#pragma once

#include "tools/pcp-perfevent/topdown.h"

/* Returns the exit status. */
int topdown_read_served(struct topdown *topdown);
