/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the page draws: the report, and the timelines of each period. */
#pragma once

#include "tools/pcp-perfevent/history.h"
#include "tools/pcp-perfevent/json.h"

/* `baseline` may be NULL. The result holds a reference to the report. */
json_object *page_data(const struct history *history, const struct history *baseline,
                       json_object *report);
