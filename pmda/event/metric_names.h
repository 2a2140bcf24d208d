/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the names in a formula mean. In a bundle's ratio: its outputs, then its ratios. Elsewhere:
 * the user's formulas, then the tables' metrics, then events.
 */
#pragma once

#include "event/compiler.h"
#include "event/formula_events.h"

/* The state of a compiler's names. */
struct metric_names {
    struct formula_events *events;
    const struct formula_request *request;
    const struct table *programs; /* those that may be used as they are, or NULL */
    bool differs_by_core;         /* so it must be compiled for each core type */
    bool is_for_another_core;
    bool lacks_output;              /* a ratio names one that is not counted */
    struct table outputs;           /* the inputs of a ratio, by name */
    const_event_list output_events; /* of the outputs that the ratio itself names */
};

struct compiler_names metric_names_for(struct metric_names *state);
/* The key of a program in that table. */
const char *metric_names_key(struct pool *pool, const struct formula_request *request,
                             const struct pmu *core, const struct definition *definition);
/* NULL if it is not the name of a formula, or not of one for the core type. */
const struct definition *metric_names_find(struct compiler *compiler, const char *name);

/* The formulas that a name under [metrics] chooses, as `perf stat -M` would. */
text_list metric_names_chosen(struct resolver *resolver, const char *name);
/* "cause; cure", for a name that chooses none. */
const char *metric_names_explain(struct resolver *resolver, const char *name);
