/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The archives of -a in the order of time. Opening one is slow, so few are opened to list them. */
#pragma once

#include "tools/pcp-perfevent/archive_set.h"
#include "tools/pcp-perfevent/client.h"

struct archive_list {
    archive_member_list members; /* by their starts */
    const char *host;            /* sanitized */
    struct time_span logged;     /* by them all */
    const char *open_name;       /* of what the one context is for, or NULL */
    int context;
};

/* The last member's context is then the current one. Exits if none is usable. */
struct archive_list archive_list_read(struct pool *pool, const char *set);
/*
 * Makes the member's own context the current one, and its span exact. False, with a warning, if it
 * cannot be read; that ends the program if the user named it.
 */
bool archive_list_open(struct archive_list *list, struct archive_member *member);
/*
 * Makes a context current in which to look up the metrics of the members around a span, with their
 * labels. It is not for reading samples: in such a context, libpcp opens members at each seek.
 */
void archive_list_open_around(struct pool *pool, struct archive_list *list, struct time_span span);
void archive_list_close(struct archive_list *list);
