/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/cgroups.h"

#include <errno.h>
#include <fnmatch.h>
#include <string.h>

struct scan {
    struct pool scratch;
    struct cgroups *cgroups;
    LIST(struct target *) found;
    struct table by_name;
    cgroups_watcher *watch;
    void *state;
};

static void add_match(struct scan *scan, const char *name, uint64_t id)
{
    struct target *cgroup;

    if (table_get_text(&scan->by_name, name))
        return;
    cgroup = pool_new(&scan->scratch, struct target);
    *cgroup = (struct target){.name = name, .id = id};
    table_put_text(&scan->scratch, &scan->by_name, name, cgroup);
    list_add(&scan->scratch, &scan->found, cgroup);
}

/* systemd writes '-' as "\x2d" in names, so a backslash is an ordinary character here. */
static bool matches(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || fnmatch(pattern, name, FNM_NOESCAPE) == 0;
}

static void descend(struct scan *scan, const char *name, uint64_t id, const char *pattern)
{
    struct cgroups *cgroups = scan->cgroups;
    const char *path, *step;
    sysfs_listing files;

    pattern += strspn(pattern, "/");
    if (!*pattern) {
        add_match(scan, *name ? name : "/", id);
        return;
    }
    path = pool_printf(&scan->scratch, "%s%s", cgroups->mount_point, name);
    step = pool_slice(&scan->scratch, pattern, strcspn(pattern, "/"));
    if (scan->watch)
        scan->watch(scan->state, path);
    files = sysfs_list(&scan->scratch, "%s", path);
    if (errno && errno != ENOENT) {
        cgroups->error = errno;
        cgroups->unlisted = pool_copy(&cgroups->pool, path);
    }
    list_each (file, &files)
        if (file->is_directory && matches(step, file->name))
            descend(scan, pool_printf(&scan->scratch, "%s/%s", name, file->name), file->inode,
                    pattern + strlen(step));
}

/* Moves a match into the list, once. */
static void keep_match(struct cgroups *cgroups, struct target *match)
{
    if (!match || match->path)
        return;
    match->path = pool_printf(&cgroups->pool, "%s%s", cgroups->mount_point, match->name);
    list_add(&cgroups->pool, &cgroups->list,
             {TARGET_CGROUP, match->path + strlen(cgroups->mount_point), match->path, match->id});
}

bool cgroups_refresh(struct cgroups *cgroups, const text_list *patterns, cgroups_watcher *watch,
                     void *state)
{
    struct cgroups fresh = {0};
    struct scan scan = {.cgroups = &fresh, .watch = watch, .state = state};
    bool changed;

    if (patterns->count && (fresh.mount_point = sysfs_mount_point(&fresh.pool, "cgroup2")))
        list_each (pattern, patterns)
            descend(&scan, "", sysfs_inode(fresh.mount_point), *pattern);
    changed = scan.found.count != cgroups->list.count || fresh.error != cgroups->error ||
              !fresh.mount_point != !cgroups->mount_point;
    list_each (old, &cgroups->list) {
        struct target *match = table_get_text(&scan.by_name, old->name);

        changed |= !match || match->id != old->id;
        keep_match(&fresh, match);
    }
    list_each (match, &scan.found)
        keep_match(&fresh, *match);
    pool_free(&scan.scratch);
    cgroups_free(changed ? cgroups : &fresh);
    if (changed)
        *cgroups = fresh;
    return changed;
}

void cgroups_free(struct cgroups *cgroups)
{
    pool_free(&cgroups->pool);
    *cgroups = (struct cgroups){0};
}
