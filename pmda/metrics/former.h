/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Metrics and instances that are no longer served. A client asks in several steps, between which
 * they may go, and pmlogger exits or logs a value without a name if the next step fails.
 */
#pragma once

#include "metrics/catalog.h"

struct former {
    struct pool metric_pool, instance_pool;
    struct table metrics; /* by PMID */
    struct table metrics_by_name;
    LIST(struct former_instance *) instances; /* the latest first */
    struct table instances_by_id;
};

/* Remembers what `old` has and `fresh` lacks. */
void former_update(struct former *former, const struct catalog *old, const struct catalog *fresh);
void former_free(struct former *former);

/* Only its name and descriptor are set. NULL if there is none. */
const struct metric *former_metric(const struct former *former, pmID pmid);
/* The same by name, but NULL if it went before that time. */
const struct metric *former_metric_since(const struct former *former, const char *name,
                                         uint64_t since);
/* NULL if there is none. */
const struct instance *former_instance(const struct former *former, pmInDom indom, int id);
/* Adds to a copy of an indom the instances that it has lost since that time. */
void former_add_instances(const struct former *former, uint64_t since, struct pool *pool,
                          struct indom *copy);
