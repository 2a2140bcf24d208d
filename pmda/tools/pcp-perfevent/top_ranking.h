/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The rows of a listing's present sample, in order. All texts are sanitized. */
#pragma once

#include "tools/pcp-perfevent/top_listing.h"

enum {
    NO_UID = -1
};

struct row {
    int id;                         /* of the instance */
    const char *name;               /* a cgroup's short name, or a command */
    double *values;                 /* one for each column; NAN if it is missing */
    const char *path, *cgroup_name; /* of the cgroup that it is, or is in; NULL if unknown */
    int pid, tid;                   /* 0 if it has none */
    int64_t uid;
    bool is_partial; /* its coverage fell in the interval */
    bool has_ended;
    bool is_rest; /* all the processes that have no row, and the idle CPUs */
};

struct ranking {
    const struct listing *listing;
    LIST(struct row) rows, sums; /* the sums are not ranked, and come last */
    bool has_values;
    text_list notes; /* why it has no values, and what is not being counted */
};

/* It lasts until the listing's next sample. */
struct ranking ranking_make(struct pool *pool, const struct listing *listing);
