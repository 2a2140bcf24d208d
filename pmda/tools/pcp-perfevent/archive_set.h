/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What -a names: an archive, a directory of them, or a list of either with commas. */
#pragma once

#include "common/table.h"
#include "metrics/pcp.h"

struct archive_member {
    const char *name;
    bool is_named; /* by the user, and not found in a directory */
};

typedef LIST(struct archive_member) archive_member_list;

archive_member_list archive_set_members(struct pool *pool, const char *set);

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
