/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Sets out some rows of a ranking as lines of text, for printing or for the screen. */
#pragma once

#include "tools/pcp-perfevent/top_ranking.h"

enum {
    TITLE_LINES = 2,
    HEADING_LINES = TITLE_LINES + 2
};

struct table_text {
    text_list lines;              /* HEADING_LINES, and then one for each row and each sum */
    size_t sort_from, sort_width; /* where the column is that decides the order */
};

/* No line is wider than `width`, which may be SIZE_MAX. The rows must exist. */
struct table_text layout_table(struct pool *pool, const struct ranking *ranking, size_t first_row,
                               size_t rows, size_t width);
/* Breaks the notes into lines of that width. */
text_list layout_notes(struct pool *pool, const text_list *notes, size_t width);
