/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * On AMD, cycles and cpu/event=0x76/ are one event. A config that has both gets the PMU's own code
 * for both, so that they share a counter. A lone spelling is opened as perf would open it.
 */
#pragma once

#include "event/event.h"

/* How these events write each code of a core PMU. */
struct table spellings_find(struct pool *pool, const event_list *events);
/* What to open for an evsel of one of those events. */
struct encoding spellings_choose(const struct table *spellings, const struct evsel *evsel);
bool spellings_share_a_counter(const struct evsel *a, const struct evsel *b);
