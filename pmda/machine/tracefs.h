/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's tracepoints. */
#pragma once

#include "machine/sysfs.h"

struct tracefs {
    const char *sysfs_root;
    /* Only root can read tracefs, so the ids read before dropping privilege are kept for good. */
    struct sysfs_cache ids;
};

/* The directory of trace events, whether or not it can be read. */
const char *tracefs_events_directory(const struct tracefs *tracefs, struct pool *pool);
/* The id, or a negative errno. */
int64_t tracefs_id(struct tracefs *tracefs, const char *system, const char *name);
void tracefs_free(struct tracefs *tracefs);
