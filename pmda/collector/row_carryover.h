/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Continues each row's totals when their series get other columns. Private to this stage. */
#pragma once

#include "collector/row_sum.h"

/* It outlives its series, in case a later reload serves that again. */
struct carried_series {
    char *name;
    struct rows *rows;
    struct row_array totals;     /* of struct carried_total */
    const struct series *series; /* NULL while it is not served */
};

struct row_carryover {
    struct pool pool;
    LIST(struct carried_series *) series;
    bool has_applied; /* before that, the columns hold only what the totals lack */
};

/* Makes it if it is new. */
struct carried_series *row_carryover_series(struct row_carryover *carryover, struct rows *rows,
                                            const char *name);
/* The series of the last call must not have been freed yet. */
void row_carryover_apply(struct row_carryover *carryover, struct series_set *fresh);
void row_carryover_free(struct row_carryover *carryover);
