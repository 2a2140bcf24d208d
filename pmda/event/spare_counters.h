/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether more events fit on the cores' general counters beside those of a set. */
#pragma once

#include "event/event.h"

/* NULL if they fit without multiplexing, and otherwise the cause. */
const char *spare_counters_why_too_few(struct pool *pool, const struct machine *machine,
                                       const event_list *counted, const event_list *wanted);
