/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The two rows below the cgroups: the work that is in none of them, and the whole host's. */
#pragma once

#include "tools/pcp-perfevent/top_ranking.h"

/* Watches what the source has of the host for each column. */
void host_watch(struct listing *listing);
/* Adds none unless the host has a value for some column. */
void host_add_rows(struct pool *pool, struct ranking *ranking);
