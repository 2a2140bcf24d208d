/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/cgroups.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "common/text.h"
#include "machine/cgroup_match.h"

enum {
    LINKS_OF_A_LEAF = 2
};

/* Each cgroup has dozens of files, so one without others in it is not worth listing. */
static bool is_leaf(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && status.st_nlink == LINKS_OF_A_LEAF;
}

static void descend(struct cgroup_hierarchy *hierarchy, const struct cgroups_walk *walk,
                    const char *name, uint64_t id, const cgroup_match *match, unsigned depth)
{
    struct pool scratch = {0};
    sysfs_listing files = {0};
    const char *path;

    if (cgroup_match_sections(match))
        walk->visit(walk->visit_state, *name ? name : "/", id);
    if (depth == CGROUP_DEPTH_MAX || !cgroup_match_goes_on(match))
        return;
    path = pool_printf(&scratch, "%s%s", hierarchy->mount_point, name);
    if (walk->watch)
        walk->watch(walk->watch_state, path);
    if (!is_leaf(path)) {
        files = sysfs_list(&scratch, "%s", path);
        if (errno && errno != ENOENT) {
            hierarchy->error = errno;
            hierarchy->unlisted = pool_copy(&hierarchy->pool, path);
        }
    }
    list_each (file, &files) {
        cgroup_match below = file->is_directory ? cgroup_match_enter(&scratch, match, file->name)
                                                : (cgroup_match){0};

        if (below.count)
            descend(hierarchy, walk, pool_printf(&scratch, "%s/%s", name, file->name), file->inode,
                    &below, depth + 1);
    }
    pool_free(&scratch);
}

/* Where the controller is mounted as v1, the kernel counts by those cgroups and not by v2's. */
static struct cgroup_hierarchy find_hierarchy(void)
{
    struct cgroup_hierarchy found = {0};

    found.mount_point = sysfs_mount_point(&found.pool, "cgroup", "perf_event");
    found.is_v1 = found.mount_point != NULL;
    if (!found.is_v1 && !errno)
        found.mount_point = sysfs_mount_point(&found.pool, "cgroup2", NULL);
    if (found.mount_point) {
        found.root = sysfs_inode(found.mount_point);
    } else if (errno) {
        found.error = errno;
        found.unlisted = MOUNTS_FILE;
    }
    return found;
}

/* Unreadable mounts must not pass for no hierarchy, which would end every cgroup's totals. */
static void update_hierarchy(struct cgroup_hierarchy *hierarchy)
{
    struct cgroup_hierarchy found = find_hierarchy();

    if (found.error && hierarchy->mount_point) {
        found = (struct cgroup_hierarchy){.root = hierarchy->root, .is_v1 = hierarchy->is_v1};
        found.mount_point = pool_copy(&found.pool, hierarchy->mount_point);
    }
    pool_free(&hierarchy->pool);
    *hierarchy = found;
}

void cgroups_walk(struct cgroup_hierarchy *hierarchy, const struct cgroups_walk *walk)
{
    struct pool scratch = {0};
    cgroup_match match = cgroup_match_root(&scratch, walk->sections);

    update_hierarchy(hierarchy);
    if (hierarchy->mount_point)
        descend(hierarchy, walk, "", hierarchy->root, &match, 0);
    if (walk->watch)
        walk->watch(walk->watch_state, NULL);
    pool_free(&scratch);
}

bool cgroup_is_hidden(const struct cgroup_hierarchy *hierarchy, const char *path)
{
    struct pool scratch = {0};
    struct stat status;
    bool is_hidden;

    if (!hierarchy->error || !hierarchy->mount_point)
        return false;
    is_hidden = stat(pool_printf(&scratch, "%s%s", hierarchy->mount_point, path), &status) == 0 ||
                errno != ENOENT;
    pool_free(&scratch);
    return is_hidden;
}

bool cgroup_usage(const struct cgroup_hierarchy *hierarchy, const char *path, uint64_t *usage_ns)
{
    struct pool scratch = {0};
    const char *text = hierarchy->mount_point
                           ? sysfs_read(&scratch, "%s%s/cpu.stat", hierarchy->mount_point, path)
                           : NULL;
    const char *number = text ? text_after(text, "usage_usec ") : NULL;
    bool is_known = number && text_scan_number(number, usage_ns);

    if (is_known)
        *usage_ns *= 1000;
    pool_free(&scratch);
    return is_known;
}
