/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Short names for cgroups. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"

/*
 * A different name for each of the sanitized paths, in their order, even if two are equal. `known`
 * has what people call each, or NULL.
 */
text_list cgroup_names(struct pool *pool, const text_list *paths, const text_list *known,
                       bool whole);
