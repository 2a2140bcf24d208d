/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes an alias and terms through a PMU's format files. */
#pragma once

#include "event/lookup.h"

/* Adds an evsel for the PMU to the template. */
const char *terms_encode(const struct lookup *lookup, struct pmu *pmu, const term_list *terms,
                         struct event_template *template);
/* The same for each of several PMUs. */
const char *terms_encode_each(const struct lookup *lookup, const pmu_list *pmus,
                              const term_list *terms, struct event_template *template);
/* On the PMU of its type; but on each core PMU if it is generic, or raw and for `every_core`. */
evsel_list terms_evsels_for(const struct lookup *lookup, struct encoding encoding, bool every_core);
/* False for the terms that only matter to perf's sampling or output. */
bool term_affects_counting(const struct term *term);
/* The event that a term may name, as "NAME" or "event=NAME" does; else NULL. */
const char *term_event_name(const struct term *term);
