/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Instances that are no longer served. A client asks in several steps, between which
 * they may go, and pmlogger exits or logs a value without a name if the next step fails.
 */
#pragma once

#include "metrics/catalog.h"

struct former {
    struct pool instance_pool;
    LIST(struct former_instance *) instances; /* the latest first */
    struct table instances_by_id;
};

/* Remembers what `old` has and `fresh` lacks. */
void former_update(struct former *former, const struct catalog *old, const struct catalog *fresh);
void former_free(struct former *former);

/* NULL if there is none. */
const struct instance *former_instance(const struct former *former, pmInDom indom, int id);
/* Adds to a copy of an indom the instances that it has lost since that time. */
void former_add_instances(const struct former *former, uint64_t since, struct pool *pool,
                          struct indom *copy);
