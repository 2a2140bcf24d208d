/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The metrics that exist whatever the config says. */
#pragma once

#include "metrics/catalog.h"

#define STATUS ROOT ".status."
#define RELOAD_METRIC ROOT ".control.reload"

struct agent;

/* `index` is the instance's position in its domain. */
struct query {
    struct agent *agent;
    size_t index;
    int detail;
};

/* One of `number`, `text` and `measure` says where the values come from. */
struct builtin_metric {
    const char *name;
    int type, semantics;
    pmUnits units;
    enum indom_kind indom;
    uint64_t (*number)(struct query query);
    const char *(*text)(struct query query);
    enum measure measure;
    int detail;
    bool reads_all; /* it is only true just after every group has been read */
    bool tells_of_pauses;
    bool as_stock;
    unsigned stock_id;
};

/* Ends with a NULL name. */
extern const struct builtin_metric builtin_metrics[];
