/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Down-samples a history for the page: a column keeps the lowest and highest of its intervals. */
#pragma once

#include "tools/pcp-perfevent/history.h"
#include "tools/pcp-perfevent/json.h"

typedef LIST(struct time_span) page_spans;
typedef LIST(struct range) page_columns;

/*
 * Columns for which a series needs at most about `most` values. They are narrower around the
 * findings, and end where a finding or a gap begins or ends, unless there are too many of those.
 */
page_columns page_columns_choose(struct pool *pool, const struct history *history,
                                 const page_spans *findings, size_t most);
/* Adds "edges", in ms since the history's start, and "samples", which is 0 for a gap's column. */
void page_columns_put(json_object *object, const struct history *history,
                      const page_columns *columns);
/* `values` has one for each interval. NULL if all are absent. page/timeline.js unpacks the text. */
const char *page_columns_pack(struct pool *pool, const page_columns *columns, const float *values);
