/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the series from the events, the plan and the counters. Private to this stage. */
#pragma once

#include "collector/private.h"

struct builder {
    const struct collector *collector;
    struct series_set *set;
    struct pool *pool, scratch;
    struct instance *cpus;           /* by CPU number; a NULL name until one is used */
    struct instance *cgroups;        /* in step with the plan's targets */
    struct table named_instances;    /* by their indom's key and their own name */
    struct table named_instance_ids; /* a table of the ids taken, for each such key */
    struct table series_by_output;
    struct table counters_used; /* by hwcounters */
    struct table read_lists;
};

struct series_set *series_build(const struct collector *collector);

/* sums.c: a sum with no terms yet, or NULL if the output is not for rows. */
struct row_sum *row_sum_new(struct builder *builder, const struct output *output);
/* sums.c: the values of a hwcounter, a bundle's output, a cgroup's event or a formula's input. */
void sums_build(struct builder *builder, struct series *series);
/* formulas.c */
void formulas_build(struct builder *builder, struct series *series);
/* derived.c: the values of the first alternative whose events all count. */
void derived_build(struct builder *builder, struct series *series);
/* groups.c */
void groups_build(struct builder *builder);
/* splits.c: a warning for each weak group that had to be split, and the same for one output. */
void splits_report(struct builder *builder);
const char *splits_explain(struct builder *builder, const struct output *output);
