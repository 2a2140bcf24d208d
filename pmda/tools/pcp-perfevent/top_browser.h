/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `top` on a terminal: keys sort a listing, and lead from a cgroup to its processes and threads. */
#pragma once

#include "tools/pcp-perfevent/top_listing.h"

/* Runs on the open screen until the user quits. An archive's listing must have its first sample. */
void browse(struct listing *listing, size_t most_rows);
