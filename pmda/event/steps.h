/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A program's steps while it is being compiled, and how each depends on the interval's length. */
#pragma once

#include "common/table.h"
#include "event/formula.h"

/* A zeroed one is empty and ready. */
struct steps {
    struct pool pool;
    LIST(struct step) list;
    LIST(int) degrees; /* in step with the list; see steps.c */
    struct table indices;
};

/* Returns the step's index. Equal steps are added once. */
uint32_t steps_add(struct steps *steps, struct step step);

/* Whether steady work gives the step the same value in an interval of any length. */
bool steps_ignore_interval(const struct steps *steps, uint32_t step);
/* The power of the interval's length with which it grows; 0 also if no power says how. */
int steps_degree(const struct steps *steps, uint32_t step);
/* Whether it adds or compares terms that grow differently, such as a count and a rate. */
bool steps_mix_degrees(const struct steps *steps, uint32_t step);
/* The step that gives this one's value for the counts of an average second. */
uint32_t steps_per_second(struct steps *steps, uint32_t step);
