/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The kernel's tracepoints. */
#pragma once

#include "machine/sysfs.h"

/*
 * Only root can read tracefs. So that a reload can add a tracepoint, the agent caches
 * the ids before it drops privilege, and keeps the kernel's list of names open.
 */
struct tracefs_cache {
    int fd;             /* of available_events */
    const char *names;  /* its text: "system:name" on each line. NULL if nothing is cached */
    int32_t *ids;       /* for each line; negative if it could not be read */
    size_t first_valid; /* the offset in `names` from which the ids still hold */
    text_list unlisted; /* ftrace's own, without the system; their ids are among those kept */
};

struct tracefs {
    struct pool pool;
    const char *sysfs_root;
    struct table ids; /* by "system:name": those that were asked for, kept for good */
    struct table filters;
    struct tracefs_cache cache;
};

/* The directory of trace events, whether or not it can be read. */
const char *tracefs_events_directory(const struct tracefs *tracefs, struct pool *pool);
/* The id, or a negative errno: -EACCES if the tracepoint may exist, but only root could tell. */
int64_t tracefs_id(struct tracefs *tracefs, const char *system, const char *name);
/* Every tracepoint, as "system:name". Empty, with errno set, on failure. */
text_list tracefs_names(const struct tracefs *tracefs, struct pool *pool);
/* Equal filters give the same pointer, which lasts as long as the machine. */
const char *tracefs_keep_filter(struct tracefs *tracefs, const char *filter);

void tracefs_cache_ids(struct tracefs *tracefs);
/* Gives up the ids that the kernel may have given to other tracepoints since. */
void tracefs_check_cache(struct tracefs *tracefs);
void tracefs_free(struct tracefs *tracefs);
