/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A topdown tree with its values, wherever they came from, and what follows from them. */
#pragma once

#include "tools/pcp-perfevent/period.h"

/* All texts are sanitized. A number that is not known is NAN. */
struct node {
    const char *name;
    int level;
    const char *parent_name; /* NULL if the vendor's table gives none */
    const char *units;       /* NULL for a share from 0 to 1 */
    double scale;            /* by which the formula's result was multiplied */
    const char *description; /* may be empty */
    const char *threshold;   /* its formula, or NULL */
    double value, dutycycle;
    double is_over;     /* its threshold: 1 or 0 */
    const char *remark; /* how its scope differs from the view's, or NULL */
    unsigned window;    /* nodes with the same one were counted at the same time */

    /* Set by view_judge(). */
    const struct node *parent; /* NULL if the view lacks it */
    int depth;
    double error; /* by how many points at least it is wrong, going by what is possible */
};

typedef LIST(struct node *) node_list;

enum verdict {
    VERDICT_NONE,         /* nothing is over its threshold */
    VERDICT_MISMEASURED,  /* level 1 is impossible */
    VERDICT_BOTTLENECK,   /* a loss is over its threshold */
    VERDICT_LARGEST_LOSS, /* there are no thresholds */
    VERDICT_RETIRING      /* retiring is over its threshold, and no loss is */
};

/* Whose work a view is about. Each text is NULL, and the pid 0, if it does not narrow that. */
struct subject {
    const char *title;
    const char *cpus; /* a list; NULL too if it is not known */
    const char *core_type, *cgroup;
    int pid;
};

struct view {
    struct subject subject;
    node_list nodes;    /* after view_judge(), each is followed by those below it */
    text_list left_out; /* the nodes that are counted only elsewhere */
    double seconds;
    enum period_method method;

    enum verdict verdict;
    const struct node *bottleneck; /* where the verdict's path ends, or NULL */
    const char *record;            /* the perf record command for that, or NULL */
};

/* The views of one sample, period or drill. Times are nanoseconds since the epoch. */
struct measurement {
    const char *host;
    int64_t start, end; /* the start is 0 for a single sample */
    LIST(struct view) views;
    text_list notes;
};

/* Orders the nodes, applies the thresholds that have no result yet, and draws the verdict. */
void view_judge(struct pool *pool, struct view *view);
bool view_has_values(const struct view *view);
bool view_has_thresholds(const struct view *view);
/* From the top down to the bottleneck. */
node_list view_path(struct pool *pool, const struct view *view);

/* All the CPUs of a core type, or with NULL those of the machine. */
struct subject subject_of_core_type(struct pool *pool, const char *core_type);

/* One text of a formula's brief description and its full one, either of which may be empty. */
const char *node_describe(struct pool *pool, const char *brief, const char *full);
/* The name without tma_, which is all that tells the tables' nodes from the bundle's. */
const char *node_plain_name(const char *name);
bool node_is_percentage(const struct node *node);
/* In percent if it is a share. */
double node_shown_value(const struct node *node);
bool node_is_mismeasured(const struct node *node);
