/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Expands '?' terms into sub-events: each value fills the term and adds a suffix to the name. */
#pragma once

#include "event/lookup.h"

/* Adds an event for each combination of values. A partly wrong list gives events and an error. */
const char *parameters_expand(struct problems *problems, const struct request *request,
                              const struct event_template *template, event_list *events);
