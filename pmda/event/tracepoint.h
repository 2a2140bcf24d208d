/* SPDX-License-Identifier: GPL-2.0-or-later */
/* "system:name", with wildcards and a filter. */
#pragma once

#include "event/lookup.h"

#define TRACEPOINT_WILDCARDS "*?["
#define TRACEPOINT_ROOT_CURE                                                                       \
    "only root can look tracepoints up, and the agent does as it starts; restart pmcd, or run "    \
    "this as root"

/* Adds a template for each tracepoint that matches, and nothing if none does. */
const char *tracepoint_lookup(const struct lookup *lookup, const char *text,
                              template_list *templates);
