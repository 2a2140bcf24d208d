/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One event line of a config file, parsed. */
#pragma once

#include "common/idset.h"
#include "common/problem.h"
#include "config/spec.h"

enum placement {
    PLACEMENT_DEFAULT,
    PLACEMENT_CPU,
    PLACEMENT_CPU_RR,
    PLACEMENT_NODE,
    PLACEMENT_NODE_RR,
    PLACEMENT_LIST,
};

/* "chip:0-3" */
struct parameter {
    const char *name;
    struct idset values;
};

struct entry {
    struct origin origin;
    const char *text;      /* the events, without the options */
    const char *canonical; /* equal for lines that differ only in spacing or keyword case */
    spec_list specs;
    enum placement placement;
    bool placed_twice;
    struct idset cpus;
    const char *cpus_text; /* as written */
    LIST(struct parameter) parameters;
    bool has_rawcode;
    uint64_t rawcode;
    bool has_scale, perf_scale;
    double scale;
    bool optional;
};

typedef LIST(struct entry *) entry_list;

/* Returns NULL and sets *error, as "cause; cure", if the line is unusable. */
struct entry *entry_parse(struct pool *pool, struct origin origin, const char *line,
                          const char **error);
/* The same, but an unusable line is added to the problems. */
struct entry *entry_parse_or_report(struct problems *problems, struct origin origin,
                                    const char *line);
/* NULL if the line is plain ASCII, else "cause; cure". */
const char *entry_check_characters(struct pool *pool, const char *line);
