/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whether an event counts the work of virtual machines. */
#pragma once

#include "event/lookup.h"

/* Sets or clears EXCLUDE_GUEST, unless `letters`, perf's modifiers, or libpfm's have chosen. */
const char *guests_apply(const struct lookup *lookup, const char *letters, struct evsel *evsel);
/* Warns if some events cannot count guests, though the config would have them. */
void guests_report(const struct event_set *set, struct origin file, struct problems *problems);
