/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Pairs a sequence's change points into the stretches in which it was away from its usual level. */
#pragma once

#include "tools/pcp-perfevent/change_points.h"

struct excursion {
    size_t first, end;
    bool steps_in, steps_out; /* otherwise it came or went gradually, or out of sight */
    double step;              /* from the usual level, with its sign */
    double score;             /* of its weaker step */
    size_t width;             /* of the moving sum that found it */
};

typedef LIST(struct excursion) excursion_list;

/* `worse` is 1 if trouble raises the values, and -1 if it lowers them. */
excursion_list find_excursions(struct pool *pool, const struct sequence *sequence, int worse);
