/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What both the report and its page say of a history, in JSON. */
#pragma once

#include "tools/pcp-perfevent/history.h"
#include "tools/pcp-perfevent/json.h"

/* Adds "start" and "end", in seconds since the epoch. */
void json_put_span(json_object *object, struct time_span span);
void json_put_gaps(json_object *object, const struct history *history);
