/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The part of a contrast that is about cgroups and processes. */
#pragma once

#include "tools/pcp-perfevent/contrast.h"

/* A change in one period is taken for noise unless it is this many of the usual deviations. */
double contrast_deviations(const struct selection *usual, const struct selection *period);

/* Sets the lists, relative_cpi and slowed_alone. Returns the net CPUs that the cgroups added. */
double contrast_rows(struct pool *pool, const struct selection *usual,
                     const struct selection *period, struct contrast *contrast);
