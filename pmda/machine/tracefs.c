/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/tracefs.h"

#include <errno.h>

#include "common/text.h"

static const char *const mounts[] = {"kernel/tracing", "kernel/debug/tracing"};

const char *tracefs_events_directory(const struct tracefs *tracefs, struct pool *pool)
{
    const char *own = pool_printf(pool, "%s/%s/events", tracefs->sysfs_root, mounts[0]);

    if (sysfs_inode(own) || errno == EACCES)
        return own;
    return pool_printf(pool, "%s/%s/events", tracefs->sysfs_root, mounts[1]);
}

int64_t tracefs_id(struct tracefs *tracefs, const char *system, const char *name)
{
    int error = ENOENT;

    for (size_t i = 0; i < COUNT_OF(mounts); i++) {
        const char *text = sysfs_read_cached(&tracefs->ids, "%s/%s/events/%s/%s/id",
                                             tracefs->sysfs_root, mounts[i], system, name);
        uint64_t id;

        if (text && text_to_number(text, &id) && id <= INT64_MAX)
            return (int64_t)id;
        if (!text && errno == EACCES)
            error = EACCES;
    }
    return -error;
}

void tracefs_free(struct tracefs *tracefs)
{
    sysfs_cache_clear(&tracefs->ids);
}
