/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds outputs to an event set, and sees that their names do not clash. */
#pragma once

#include "event/event.h"

struct outputs {
    struct event_set *set;
    struct table by_name;
    struct pool scratch; /* holds the next two */
    struct table by_leaf, by_prefix;
    LIST(struct output *) refused; /* they join the set at the end, if their names are still free */
};

void outputs_init(struct outputs *outputs, struct event_set *set);
/*
 * Also gives each output the sections of its events. Those of a formula have been set by its
 * caller, and its events get them.
 */
void outputs_finish(struct outputs *outputs);
/* NULL if no output that is served has the name. */
const struct output *outputs_find(const struct outputs *outputs, const char *name);

/* Whether outputs_add() would fail, and why. */
const char *outputs_check(struct outputs *outputs, const struct output *output);
/* Adds a copy of the output. Returns NULL, or "cause; cure". */
const char *outputs_add(struct outputs *outputs, const struct output *output);
/* Counts the event and serves it under a name. Lines for the same event share one output. */
const char *outputs_add_event(struct outputs *outputs, const char *name, struct event *event);
/* Serves each event that has a short name under that too, where no other event wants it. */
void outputs_add_short_names(struct outputs *outputs);
/* Lists the output as refused, and adds no problem. */
void outputs_refuse_quietly(struct outputs *outputs, struct output output, const char *reason);
/* The same, but also reports the reason: as a note if the output is optional. */
void outputs_refuse(struct outputs *outputs, struct output output, enum severity severity,
                    const char *reason);
/* The kind of output that serves a plain event for this target. */
enum output_kind output_kind_for_event(enum target_kind target);
