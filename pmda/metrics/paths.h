/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where the programs find their files. */
#pragma once

#include "common/pool.h"

const char *path_of_config(struct pool *pool);
const char *path_of_lock(struct pool *pool);
/* Install's record of who may pause the agent. */
const char *path_of_pause_rule(struct pool *pool);
const char *path_of_state(struct pool *pool);
const char *path_of_totals(struct pool *pool);
/* The site's own bundles, then the shipped ones. */
text_list paths_of_bundles(struct pool *pool);
