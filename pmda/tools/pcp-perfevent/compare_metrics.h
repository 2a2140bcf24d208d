/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compares the tables' metrics with `perf stat -M`, several in each run of perf. */
#pragma once

#include "tools/pcp-perfevent/comparison.h"

void compare_metrics(struct comparison *comparison);
