/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The events that formulas name. */
#pragma once

#include "event/formula.h"
#include "event/outputs.h"
#include "event/resolver.h"

/* How a formula's events are to be counted. */
struct formula_request {
    struct origin origin;
    const char *modifiers;
    enum target_kind target;
    bool optional;
    const struct output *bundle; /* stands for the bundle whose ratio it is; or NULL */
};

struct formula_events {
    struct resolver *resolver;
    struct outputs *outputs;
    struct table found;    /* each name is looked up once */
    struct table cpu_maps; /* cut down to one core type */
    struct table served;   /* outputs, by name */
    struct table labelled; /* by their name=, the config's events; filled when first needed */
    bool has_labels;
};

/* Who wrote a name. */
enum author {
    AUTHOR_TABLE,
    AUTHOR_USER_TESTING, /* in has_event(), where a name that is unknown is no mistake */
    AUTHOR_USER
};

/* Whether one of the config's lines gives an event this name, with name=. */
bool formula_events_have_label(struct formula_events *events, const char *name);
/* With a `core`, the input is for that core type's CPUs alone. Returns NULL, or "cause; cure". */
const char *formula_events_find(struct formula_events *events,
                                const struct formula_request *request, const struct pmu *core,
                                const char *name, enum author author,
                                const struct formula_input **input);
/* Counts one formula's events, and serves each of them too. Returns NULL, or "cause; cure". */
const char *formula_events_add(struct formula_events *events, const struct formula_request *request,
                               const event_list *own);

/*
 * Each formula has its own events, so that the planner can give it copies in a group of their own.
 * It shares the counters where it can.
 */
const struct formula_input *formula_input_copy(struct pool *pool, const struct formula_input *input,
                                               event_list *copies);
/* Those of its operands that cover each of its CPUs once. */
const struct formula_input *formula_input_once_on_each_cpu(struct pool *pool,
                                                           const struct formula_input *input);
/* False if it has core events, and none of them is for this core type. */
bool formula_input_counts_on(const struct formula_input *input, const struct pmu *core);
void formula_input_list_events(struct pool *pool, const struct formula_input *input,
                               const_event_list *events);
