/* SPDX-License-Identifier: GPL-2.0-or-later */
#pragma once

#include "tools/pcp-perfevent/json.h"

/* Prints as paragraphs the report that --json would give. */
void report_print(json_object *report);
