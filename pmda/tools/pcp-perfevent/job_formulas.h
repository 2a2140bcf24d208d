/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The formulas of a run, over its totals. */
#pragma once

#include "tools/pcp-perfevent/job_runs.h"

/* Call it at each change, since a later archive may have other formulas under the same names. */
void run_evaluate_formulas(struct runs *runs, struct run *run);
