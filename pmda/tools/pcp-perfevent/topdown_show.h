/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Completes a measurement with its perf record commands, and prints it as the options ask. */
#pragma once

#include "tools/pcp-perfevent/topdown.h"

/* The views must have been judged. */
void topdown_show(struct topdown *topdown, struct pool *pool, struct measurement *measurement);
