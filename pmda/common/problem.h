/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What went wrong, in the one form that users see: "FILE:LINE: cause; cure". */
#pragma once

#include "common/table.h"

enum {
    PROBLEMS_MAX = 1000,
    PROBLEM_TEXT_MAX = 1000,
    PROBLEMS_HINTED_MAX = 100
};

/* Line 0 is the file as a whole. */
struct origin {
    const char *file;
    int line;
};

enum severity {
    SEVERITY_NOTE,    /* nothing to fix, such as an optional event that this machine lacks */
    SEVERITY_WARNING, /* something counts, but not quite as written */
    SEVERITY_ERROR,   /* something that was asked for does not count */
    SEVERITIES
};

struct problem {
    enum severity severity;
    int line;
    const char *text;
};

/* Keeps the first PROBLEMS_MAX distinct problems, and counts all of them. */
struct problems {
    struct pool *pool;
    LIST(struct problem) list;
    struct table seen;
    unsigned count[SEVERITIES];
};

void problem_add(struct problems *problems, enum severity severity, struct origin origin,
                 const char *format, ...) PRINTF_LIKE(4);
void problems_merge(struct problems *problems, const struct problems *more);
/* A search for the nearest spelling is slow, so only the first errors get one. */
bool problems_allow_hints(const struct problems *problems);
/* How many were counted but not kept. */
size_t problems_unlisted(const struct problems *problems);
/* "1 error, 0 warnings" */
const char *problem_totals(struct pool *pool, uint64_t errors, uint64_t warnings);
const char *severity_name(enum severity severity);
