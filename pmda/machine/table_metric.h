/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One metric of the vendors' tables, as a definition. */
#pragma once

#include "config/definition.h"
#include "machine/table_file.h"

struct table_metric {
    struct definition definition; /* its name has '_' for what a PCP name cannot hold */
    const char *perf_name;
    const char *unit, *compat, *directory; /* as in struct table_event */
};

typedef LIST(const struct table_metric *) table_metric_list;

/*
 * NULL if the record is no metric. An event's mean retirement latency counts as one, named as
 * formulas write it. This leaves `directory` to the caller.
 */
struct table_metric *table_metric_make(struct pool *pool, const struct table_record *record);
struct table_metric *table_metric_copy(struct pool *pool, const struct table_metric *metric);
/* The name under which a metric is served. */
char *table_metric_name(struct pool *pool, const char *perf_name);
