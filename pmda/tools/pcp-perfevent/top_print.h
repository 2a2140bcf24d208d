/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Prints the table of `top`, as plain text or to fit a terminal. */
#pragma once

#include "tools/pcp-perfevent/top_columns.h"

struct row {
    const char *name;
    double *values; /* one for each column; NAN if it is missing */
};

struct ranking {
    const struct sampler *sampler;
    const column_list *columns;
    LIST(struct row) rows; /* in order */
    size_t most_rows;
    bool lowest_first;
    const char *remark; /* why it has no values, or NULL */
};

enum output_style {
    OUTPUT_PLAIN,
    OUTPUT_FITTED, /* to the window */
    OUTPUT_REDRAWN /* fitted, and in place of the last */
};

void ranking_print(const struct ranking *ranking, enum output_style style);
