/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The metrics that exist whatever the config says. */
#pragma once

#include "metrics/catalog.h"

#define STATUS ROOT ".status."
#define RELOAD_METRIC ROOT ".control.reload"
#define TASKS_METRIC ROOT ".control.tasks"
#define NO_NUMBER UINT64_MAX

struct agent;

struct query {
    struct agent *agent;
    size_t index;          /* the instance's position in its indom */
    int argument;          /* the metric's */
    const struct row *row; /* if the indom is of rows */
    struct pool *scratch;  /* for a text */
};

struct builtin_metric {
    const char *name;
    int type, semantics;
    pmUnits units;
    enum indom_kind indom;

    /* One of these gives the values. */
    uint64_t (*number)(struct query query);  /* NO_NUMBER for no value */
    double (*real)(struct query query);      /* NAN for no value */
    const char *(*text)(struct query query); /* NULL for no value */
    enum measure measure;                    /* of the groups */

    int argument;      /* lets several metrics share a function */
    bool needs_read;   /* of the groups of the events that it describes */
    bool needs_rows;   /* to be up to date in their number, though not in their counts */
    bool needs_names;  /* of the cgroups */
    bool shows_pauses; /* a client that fetches it has seen the pauses so far */
    bool has_stock_id;
    unsigned stock_id; /* the cluster and item that it has in stock */
};

extern const struct builtin_metric builtin_metrics[];
extern const size_t builtin_metric_count;
