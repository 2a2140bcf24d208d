/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What -a names: an archive, a directory of them, or a list of either with commas. */
#pragma once

#include "common/table.h"
#include "metrics/pcp.h"
#include "tools/pcp-perfevent/client.h"

struct archive_member {
    const char *name;
    bool is_named; /* by the user, and not found in a directory */

    /* These are from archive_set_by_time(). */
    const char *host;      /* sanitized; NULL if it is not known */
    struct time_span span; /* its records lie within this, which may be all time */
};

static inline bool archive_member_reaches(const struct archive_member *member,
                                          struct time_span span)
{
    return member->span.end > span.start && member->span.start <= span.end;
}

typedef LIST(struct archive_member) archive_member_list;

archive_member_list archive_set_members(struct pool *pool, const char *set);
/* The same in the order of their starts, without opening any. Exits if there are none. */
archive_member_list archive_set_by_time(struct pool *pool, const char *set);
/* For qsort(). */
int archive_member_by_start(const void *a, const void *b);
/* Exits unless a member's host is that of the set, which is NULL until the first call. */
void archive_set_check_host(const char **of_set, const char *host);

struct archive_names {
    struct pool pool;
    text_list names;
    struct table pmids; /* by name */
};

/*
 * The metrics of all the members, if there are several. It changes the current context.
 * In a set's context, PCP 6.0 hides each subtree that the first member lacks.
 */
struct archive_names archive_set_names(const char *set);
