/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says what is wrong with a name that means nothing here, and what was probably meant. */
#pragma once

#include "event/lookup.h"

/* Counts a search for the nearest spelling. False once the config has had enough of them. */
bool hint_take(unsigned *hints_given);

/* These return "cause; cure". */
const char *hint_not_a_number(struct pool *pool, const char *term, const char *value);
const char *hint_unknown_event(const struct lookup *lookup, const char *name);
const char *hint_unknown_pmu(const struct lookup *lookup, const char *name);
const char *hint_unknown_term(const struct lookup *lookup, struct pmu *pmu,
                              const struct term *term);
