/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compares events with `perf stat -e`, one at a time. */
#pragma once

#include "tools/pcp-perfevent/comparison.h"

/* Leaves out the events that only the tables' metrics name. */
void compare_events(struct comparison *comparison);
