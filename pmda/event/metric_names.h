/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What names mean under [metrics]: the user's formulas, then the tables' metrics, then events. */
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
};

struct compiler_names metric_names_for(struct metric_names *state);
/* The key of a program in that table. */
const char *metric_names_key(struct pool *pool, const struct formula_request *request,
                             const struct pmu *core, const struct definition *definition);
/* NULL if it is neither the user's formula nor a table's for the core type. */
const struct definition *metric_names_find(struct compiler *compiler, const char *name);

/* The formulas that a name under [metrics] chooses, as `perf stat -M` would. */
text_list metric_names_chosen(struct resolver *resolver, const char *name);
/* "cause; cure", for a name that chooses none. */
const char *metric_names_explain(struct resolver *resolver, const char *name);
