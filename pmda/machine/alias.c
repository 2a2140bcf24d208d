/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/alias.h"

#include <errno.h>
#include <math.h>

#include "common/text.h"

struct alias_files {
    struct pool *pool;
    const char *pmu_path, *name;
    int transient_error;
};

bool alias_is_sysfs_event(const char *file)
{
    return !text_ends(file, ".scale") && !text_ends(file, ".unit") &&
           !text_ends(file, ".per-pkg") && !text_ends(file, ".snapshot");
}

/* NULL, with errno set, on failure. */
static const char *read_file(struct alias_files *files, const char *directory, const char *suffix)
{
    const char *text =
        sysfs_read(files->pool, "%s/%s/%s%s", files->pmu_path, directory, files->name, suffix);

    if (!text && sysfs_error_is_transient(errno))
        files->transient_error = errno;
    return text;
}

static void read_scale(struct alias_files *files, struct alias *alias)
{
    alias->scale_text = read_file(files, "events", ".scale");
    if (!alias->scale_text && errno == ENOENT)
        return;
    if (!alias->scale_text || !text_to_real(alias->scale_text, &alias->scale) || alias->scale <= 0)
        alias->scale = NAN;
    alias->unit = read_file(files, "events", ".unit");
}

int alias_read_sysfs(struct pool *pool, const char *pmu_path, const char *name, struct alias *alias)
{
    struct alias_files files = {.pool = pool, .pmu_path = pmu_path, .name = name};

    *alias =
        (struct alias){.name = name, .origin = pool_printf(pool, "%s/events/%s", pmu_path, name)};
    alias->terms = read_file(&files, "events", "");
    alias->error = alias->terms ? 0 : errno;
    alias->snapshot = read_file(&files, "events", ".snapshot") != NULL;
    read_scale(&files, alias);
    /* Only hv_24x7 has these, from the firmware's catalog. */
    alias->summary = read_file(&files, "event_descs", "");
    alias->description = read_file(&files, "event_long_descs", "");
    if (alias->summary && !*alias->summary)
        alias->summary = NULL;
    return files.transient_error;
}
