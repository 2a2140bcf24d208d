/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Metrics and instances that are no longer served. A client asks in several steps, between which
 * they may go, and pmlogger exits or logs a value without a name if the next step fails.
 */
#pragma once

#include "common/clock.h"
#include "metrics/catalog.h"

/* How long after a fetch a client may still be listing the instances of its result. */
#define LATE_LISTING_NS (5 * SECOND)

struct former {
    struct pool metric_pool, instance_pool;
    struct table metrics;                     /* by PMID */
    LIST(struct former_instance *) instances; /* the latest first */
    struct table instances_by_id;
};

/* Remembers what `old` has and `fresh` lacks. */
void former_update(struct former *former, const struct catalog *old, const struct catalog *fresh);
void former_free(struct former *former);

/* Only its name and descriptor are set. NULL if there is none. */
const struct metric *former_metric(const struct former *former, pmID pmid);
/* NULL if there is none. */
const struct instance *former_instance(const struct former *former, pmInDom indom, int id);
/* Adds to a copy of an indom the instances that it has lost within LATE_LISTING_NS. */
void former_add_instances(const struct former *former, struct pool *pool, struct indom *copy);
