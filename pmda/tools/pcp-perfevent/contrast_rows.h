/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of a contrast that is about cgroups and processes. */
#pragma once

#include "tools/pcp-perfevent/contrast.h"

/* The same work is slower if it takes this many times the cycles. */
#define SLOWER_CPI 1.05

/* A change in one period is taken for noise unless it is this many of the usual deviations. */
double contrast_deviations(const struct selection *usual, const struct selection *period);

/* Gives it its lists, relative_cpi and slowed_alone. Returns the CPUs of work that cgroups added.
 */
double contrast_rows(struct pool *pool, const struct selection *usual,
                     const struct selection *period, struct contrast *contrast);
