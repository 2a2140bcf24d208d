/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says what is wrong with a name that means nothing here, and what was probably meant. */
#pragma once

#include "event/lookup.h"

#define NO_SLOTS_CURE                                                                              \
    "this machine has no slots counter, as most VMs have none; the bundle topdown counts level 1 " \
    "without it"

#define LIST_CURE "see `pcp perfevent list`"

/* Counts a search for the nearest spelling. False once the config has had enough of them. */
bool hint_take(unsigned *hints_given);
/* The same, but a name in a bundle gets none. */
bool hint_allowed(const struct lookup *lookup);

/* These return "cause; cure". */
const char *hint_not_a_number(struct pool *pool, const char *term, const char *value);
/* `libpfm_error` is what libpfm has against the name, if it knows the event; else NULL. */
const char *hint_unknown_event(const struct lookup *lookup, const char *name,
                               const char *libpfm_error);
/* For what stands before "/terms/": a PMU or an event. */
const char *hint_unknown_head(const struct lookup *lookup, const char *name);
const char *hint_unknown_modifier(struct pool *pool, const char *text, const char *letters);
const char *hint_unknown_pmu(const struct lookup *lookup, const char *name);
const char *hint_unknown_term(const struct lookup *lookup, struct pmu *pmu,
                              const struct term *term);
