/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which cgroup --cgroup stands for. */
#pragma once

#include "common/pool.h"

/*
 * The one path that is `typed`, or that `job` would find by it. NULL if there is none, and exits if
 * there are several. `typed` is sanitized, and the paths need not be.
 */
const char *cgroup_pick(struct pool *pool, const char *typed, const text_list *paths);
