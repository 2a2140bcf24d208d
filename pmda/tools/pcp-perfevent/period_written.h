/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The archives of version 1.0.0 have a formula of [metrics] only as it was written, in its help. */
#pragma once

#include "common/pool.h"

/*
 * The lines that collector/program_text.c would have written for this metric of the current
 * context. NULL if they would depend on the machine, or on a formula that was not logged.
 */
const char *period_lines_of_written(struct pool *pool, const char *metric);
