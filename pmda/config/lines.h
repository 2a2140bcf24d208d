/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Reads a config or bundle file line by line, whatever its line endings. It drops comments, blank
 * lines and invisible characters, and enforces the limits on size.
 */
#pragma once

#include "common/problem.h"

enum {
    FILE_SIZE_MAX = 16 << 20,
    LINE_SIZE_MAX = 64 << 10,
    LINES_MAX = 65536,
    /* Of a config with its bundles, parsed. The other limits multiply to far more. */
    PARSED_SIZE_MAX = 96 << 20
};

enum line_kind {
    LINE_TEXT,
    LINE_HEADER,     /* the text is what stands between the brackets */
    LINE_BAD_TEXT,   /* already reported, and has no text */
    LINE_BAD_HEADER, /* likewise */
    LINE_END
};

struct line_reader {
    struct problems *problems; /* the texts live in its pool */
    struct origin origin;      /* of the current line */
    enum line_kind kind;
    char *text;
    char *unread;
    size_t lines_used;
    /* Later lines that begin with this hold formulas, in which '#' can begin a literal. Or NULL. */
    const char *formula_prefix;
};

/* Reads the first line. Returns a negative errno, with a problem added, if the file is unusable. */
int lines_open(struct line_reader *reader, const char *path, struct problems *problems);
void lines_advance(struct line_reader *reader);
/* Goes from one header to the next. */
void lines_skip_section(struct line_reader *reader);

/* False at a header, and at the end of the file. */
static inline bool lines_in_section(const struct line_reader *reader)
{
    return reader->kind == LINE_TEXT || reader->kind == LINE_BAD_TEXT;
}
