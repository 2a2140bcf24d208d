/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Writes the report as one page, which needs no network and no server. */
#pragma once

#include "tools/pcp-perfevent/history.h"
#include "tools/pcp-perfevent/json.h"

/*
 * `report` is what --json prints, and is left as it is. `baseline` is NULL unless it compares.
 * Times are in PCP's current zone. On failure it says why, and an existing file is unchanged.
 */
bool report_html_write(const char *path, const struct history *history,
                       const struct history *baseline, json_object *report);
