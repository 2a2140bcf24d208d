/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of series_build(), private to this stage. */
#pragma once

#include "collector/series.h"

struct builder {
    const struct series_sources *sources;
    struct series_set *set;
    struct pool *pool, scratch;
    struct instance *cpus;    /* by CPU number; a NULL name until one is used */
    struct instance *cgroups; /* in step with the counted cgroups */
    struct table units, unit_ids, series_by_output, counted;
};

/* sums.c: the cells of a hwcounter, a bundle's output or a cgroup's event. */
void sums_build(struct builder *builder, struct series *series);
/* derived.c: the cells of the first alternative whose events all count. */
void derived_build(struct builder *builder, struct series *series);
/* groups.c */
void groups_build(struct builder *builder);
