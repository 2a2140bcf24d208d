/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compiles a formula, once or for each core type, and has the events of each part counted. */
#pragma once

#include "event/formula_events.h"
#include "event/scope.h"

/* One formula that has been asked for. */
struct chosen {
    const char *name, *full_name; /* "ipc", and its output's "ratio.ipc.ipc" */
    struct formula_request request;
    struct formula *formula;
    struct output *output; /* NULL if it is refused */
    const char *error;     /* why; or why one core type has no values */
    bool has_nothing_to_measure;
    enum scope scope;
};

struct part_maker {
    struct resolver *resolver;
    struct pool *pool;
    struct formula_events events;
    struct table programs; /* for the thresholds, which name them */
};

/* Returns the first error, as "cause; cure". Some core types may have their parts all the same. */
const char *formula_parts_add(struct part_maker *maker, struct chosen *metric);
/* For a formula that has parts. An error is reported, and leaves it without a threshold. */
void formula_parts_add_threshold(struct part_maker *maker, struct chosen *metric);
