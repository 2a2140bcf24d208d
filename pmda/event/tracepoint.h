/* SPDX-License-Identifier: GPL-2.0-or-later */
/* "system:name", with wildcards and a filter. */
#pragma once

#include "event/lookup.h"

/* Adds a template for each tracepoint that matches, and nothing if none does. */
const char *tracepoint_lookup(const struct lookup *lookup, const char *text,
                              template_list *templates);
/* Why tracepoint_lookup() found nothing, as "cause; cure". */
const char *tracepoint_explain(const struct lookup *lookup, const char *system, const char *name);
