/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The report's sentences. */
#pragma once

#include "tools/pcp-perfevent/contrast.h"

/* As "2026-12-24 14:05 to 14:35". It has seconds if the samples are that close together. */
const char *text_of_span(struct pool *pool, const struct history *history, struct time_span span);
const char *text_of_duration(struct pool *pool, int64_t duration);
/* Only the times of day. */
const char *text_of_hours(struct pool *pool, const struct history *history, struct time_span span);

text_list text_of_contrast(struct pool *pool, const struct contrast *contrast);
/* What was not measured, or only for a part of the time. */
text_list text_of_omissions(struct pool *pool, const struct history *history);
