/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Times as a report writes them: with seconds only where the samples are that close together. */
#pragma once

#include "tools/pcp-perfevent/history.h"

/* As "2026-12-24 14:05 to 14:35". */
const char *text_of_span(struct pool *pool, const struct history *history, struct time_span span);
/* As "14:05 to 14:35". */
const char *text_of_hours(struct pool *pool, const struct history *history, struct time_span span);
const char *text_of_duration(struct pool *pool, int64_t duration);
/* As "60 s", or "10 s to 5 min" if the logging changed. */
const char *text_of_sampling(struct pool *pool, const struct history *history);
