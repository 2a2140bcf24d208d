/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Runs a formula's program on one set of numbers. collector/evaluate.c does many at a time. */
#pragma once

#include "event/formula.h"

/* What the program's names stand for in one value. */
struct program_terms {
    const double *counts, *counters_summed; /* in step with its inputs */
    const double *literals;                 /* by enum literal, up to LITERAL_COUNTS */
    double seconds;
    double cpu_seconds; /* only of a cgroup */
};

/* `registers` has room for a number for each step. Returns NAN if there is no value. */
double program_run(const struct program *program, const struct program_terms *terms,
                   double *registers);
