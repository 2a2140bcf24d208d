/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the two forms of `check`'s report share. */
#pragma once

#include "collector/health.h"
#include "collector/inspect.h"
#include "metrics/catalog.h"

bool check_lists_metric(const struct metric *metric);
/* A dry run cannot tell how many events fit on the counters. */
bool check_knows_duty_cycle(const struct collector_status *status,
                            const struct layout_summary *layout);
/* A line for each event and PMU: its name, then KEY=VALUE words. */
text_list check_encodings(struct pool *pool, const struct event_set *events);

text_list check_names_in_state(struct pool *pool, const struct collector *collector,
                               enum event_state state);
/* What the machine lacks, as `status` says it. */
text_list check_lacks(struct pool *pool, const struct collector *collector);
