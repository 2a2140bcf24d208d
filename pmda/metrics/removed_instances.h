/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Instances that are no longer served. One may go between a client's fetch and its request for the
 * names, and pmlogger would then exit, or log a value without a name.
 */
#pragma once

#include "metrics/catalog.h"

struct removed_instances {
    struct pool instance_pool;
    LIST(struct removed_instance *) instances; /* the latest first */
    struct table instances_by_id;
};

/* Remembers what `old` has and `fresh` lacks. */
void removed_instances_update(struct removed_instances *removed, const struct catalog *old,
                              const struct catalog *fresh);
void removed_instances_free(struct removed_instances *removed);

/* NULL if there is none. */
const struct instance *removed_instances_find(const struct removed_instances *removed,
                                              pmInDom indom, int id);
/* Adds to a copy of an indom the instances that it has lost since that time. */
void removed_instances_add_to(const struct removed_instances *removed, uint64_t since,
                              struct pool *pool, struct indom *copy);
