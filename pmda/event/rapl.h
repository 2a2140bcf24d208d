/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Stock's RAPL: names, which it read from MSRs, served from the kernel's own interfaces. */
#pragma once

#include "event/lookup.h"

/* `name` is what follows "RAPL:". */
const char *rapl_lookup(const struct lookup *lookup, const char *name,
                        struct event_template *template);
/* For a power limit, replaces the placed event's evsel by a constant for each of its CPUs. */
const char *rapl_read_constants(const struct lookup *lookup, const struct rapl_name *rapl,
                                struct event *event);
/*
 * Of several sockets only one measures the platform's energy, though the power PMU lists it for
 * all. A bundle counts it on that one alone, or else its total would never have a value.
 */
void rapl_place_platform(const struct lookup *lookup, struct evsel *evsel);
