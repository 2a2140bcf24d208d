/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The value of a bundle's output: alternatives, each a weighted sum of events. */
#pragma once

#include "config/entry.h"

struct weighted_term {
    const struct entry *entry;
    double factor;          /* negative for a term that is subtracted */
    bool scaled;            /* also times the alias's .scale */
    const char *capability; /* also times the number in this file of the PMU, or NULL */
};

typedef LIST(struct weighted_term) weighted_sum;

struct alternatives {
    LIST(weighted_sum) sums;
    bool broken; /* one of its lines was unusable */
};

/* Adds to the last alternative. Returns NULL, or what is wrong as "cause; cure". */
const char *alternatives_extend(struct pool *pool, struct alternatives *alternatives,
                                struct origin origin, const char *text);
