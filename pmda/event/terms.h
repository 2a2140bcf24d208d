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
/* A generic or raw encoding as one core PMU of a hybrid CPU needs it. */
struct encoding terms_for_core(const struct machine *machine, const struct pmu *core,
                               struct encoding encoding);
/* False for the terms that only matter to perf's sampling or output. */
bool term_affects_counting(const struct term *term);
