/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A formula as it is written: under [metrics], in a bundle's [ratios], or in a vendor's table. */
#pragma once

#include "common/problem.h"
#include "config/expr.h"

enum {
    DEFINITIONS_MAX = 4096,
    DEFINITION_NAME_MAX = 100
};

/* When a formula's events are not to be grouped: a table's MetricConstraint. */
enum grouping {
    GROUP_ALWAYS,
    GROUP_NEVER,
    GROUP_UNLESS_WATCHDOG,
    GROUP_UNLESS_SMT
};

struct written_expr {
    struct origin origin;
    const char *text;        /* NULL if there is none */
    const struct expr *expr; /* NULL if it has an error, or is a table's and so not parsed yet */
};

/* The texts that were not given are NULL. */
struct definition {
    const char *name;
    struct written_expr value, threshold;
    const char *about, *description;
    const char *correction; /* why the value is not the formula that its table has */
    double scale;           /* by which the value is multiplied when it is served */
    const char *unit;
    text_list groups;
    enum grouping grouping;
    bool from_table;
    bool is_mean_latency; /* a table's constant, which stands for what perf can sample with :R */
    bool broken;          /* one of its lines was unusable */
};

struct definitions {
    LIST(struct definition *) list;
    struct table by_name; /* folded */
};

/* Takes "NAME = FORMULA", or a setting such as "NAME.unit = 100%". Reports what is wrong. */
void definitions_add(struct definitions *definitions, struct problems *problems,
                     struct origin origin, const char *key, char *value);
/* Reports the settings whose formula is missing. Call it after the last line. */
void definitions_check(struct definitions *definitions, struct problems *problems);
/* Letter case makes no difference. NULL if there is none. */
const struct definition *definitions_find(const struct definitions *definitions, const char *name);

/* Takes perf's ScaleUnit, such as "100%". False if its number is unusable. */
bool definition_set_unit(struct definition *definition, const char *scale_unit);
