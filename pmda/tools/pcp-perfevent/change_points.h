/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds where a sequence steps to another level, by moving sums (MOSUM) of several widths: the mean
 * of the values after each point, less that of as many before it. The noise that a step must stand
 * out from is that of the same difference nearby, so it may be autocorrelated, and may vary.
 */
#pragma once

#include <stdbool.h>

#include "common/pool.h"

/* The smallest change that matters: an amount, and a share of the lower of the two levels. */
struct least_change {
    double amount, share;
};

double least_change_between(struct least_change least, double a, double b);

struct sequence {
    const float *values; /* none is NAN */
    /* For each value: by what share a gap in the logging before it raises the least change. */
    const float *gaps;
    size_t count;
    struct least_change least;
    size_t widest; /* the most values that are averaged on one side */
};

struct change_point {
    size_t at; /* the first value of the new level */
    size_t width;
    double before, after;
    double score;  /* the step, in standard deviations of the noise */
    bool is_clear; /* otherwise it is only half as large or as sure as a change must be */
};

typedef LIST(struct change_point) change_point_list;

/* In order. */
change_point_list find_change_points(struct pool *pool, const struct sequence *sequence);
/* The median of the values from `first` up to `end`, or of an even choice of them. */
double sequence_level(const struct sequence *sequence, size_t first, size_t end);
