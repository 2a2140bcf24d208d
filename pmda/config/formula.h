/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The value of a bundle's output: alternatives, each a weighted sum of events. */
#pragma once

#include "config/entry.h"

struct formula_term {
    const struct entry *entry;
    double factor;          /* negative for a term that is subtracted */
    bool scaled;            /* also times the alias's .scale */
    const char *capability; /* also times the number in this file of the PMU, or NULL */
};

typedef LIST(struct formula_term) formula_sum;

struct formula {
    LIST(formula_sum) alternatives;
    bool broken; /* one of its lines was unusable */
};

/* Adds to the last alternative. Returns NULL, or what is wrong as "cause; cure". */
const char *formula_extend(struct pool *pool, struct formula *formula, struct origin origin,
                           const char *text);
