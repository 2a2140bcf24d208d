/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/cgroups.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "common/clock.h"
#include "machine/cgroup_match.h"

enum {
    LINKS_OF_A_LEAF = 2
};

struct scan {
    struct pool scratch;
    const struct cgroups_request *request;
    struct cgroups *cgroups;
    LIST(struct target *) found;
    struct table by_name;
    uint64_t now;
};

static void add_found(struct scan *scan, struct target target)
{
    struct target *cgroup = pool_new(&scan->scratch, struct target);

    *cgroup = target;
    cgroup->path = NULL;
    table_put_text(&scan->scratch, &scan->by_name, cgroup->name, cgroup);
    list_add(&scan->scratch, &scan->found, cgroup);
}

/* Each cgroup has dozens of files, so one without others in it is not worth listing. */
static bool is_leaf(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && status.st_nlink == LINKS_OF_A_LEAF;
}

static void descend(struct scan *scan, const char *name, uint64_t id, const cgroup_match *match,
                    unsigned depth)
{
    struct cgroups *cgroups = scan->cgroups;
    section_set sections = cgroup_match_sections(match);
    struct pool scratch = {0};
    sysfs_listing files = {0};
    const char *path;

    if (sections)
        add_found(scan, (struct target){TARGET_CGROUP, *name ? name : "/", NULL, id, sections, 0});
    if (depth == CGROUP_DEPTH_MAX || !cgroup_match_goes_on(match))
        return;
    path = pool_printf(&scratch, "%s%s", cgroups->mount_point, name);
    if (scan->request->watch)
        scan->request->watch(scan->request->state, path);
    if (!is_leaf(path)) {
        files = sysfs_list(&scratch, "%s", path);
        if (errno && errno != ENOENT) {
            cgroups->error = errno;
            cgroups->unlisted = pool_copy(&cgroups->pool, path);
        }
    }
    list_each (file, &files) {
        cgroup_match below = file->is_directory ? cgroup_match_enter(&scratch, match, file->name)
                                                : (cgroup_match){0};

        if (below.count)
            descend(scan, pool_printf(&scan->scratch, "%s/%s", name, file->name), file->inode,
                    &below, depth + 1);
    }
    pool_free(&scratch);
}

/* Where the controller is mounted as v1, the kernel counts by those cgroups and not by v2's. */
static void find_existing(struct scan *scan)
{
    struct cgroups *cgroups = scan->cgroups;
    cgroup_match match = cgroup_match_root(&scan->scratch, scan->request->sections);

    if (!match.count)
        return;
    cgroups->mount_point = sysfs_mount_point(&cgroups->pool, "cgroup", "perf_event");
    if (!(cgroups->is_v1 = cgroups->mount_point != NULL))
        cgroups->mount_point = sysfs_mount_point(&cgroups->pool, "cgroup2", NULL);
    if (!cgroups->mount_point)
        return;
    cgroups->root = sysfs_inode(cgroups->mount_point);
    descend(scan, "", cgroups->root, &match, 0);
}

static void add_finished(struct scan *scan, struct target target)
{
    uint64_t expires_at = 0;
    section_set chosen;

    if (table_get_text(&scan->by_name, target.name))
        return;
    chosen = cgroup_match_path(scan->request->sections, target.name);
    target.finished_at = target.finished_at ?: scan->now;
    target.sections = 0;
    list_each (section, scan->request->sections) {
        uint64_t until = target.finished_at + (*section)->linger_s * SECOND;

        if (chosen & (*section)->bit && until > scan->now) {
            target.sections |= (*section)->bit;
            expires_at = expires_at ? MIN(expires_at, until) : until;
        }
    }
    if (!target.sections)
        return;
    scan->cgroups->expires_at = MIN(scan->cgroups->expires_at, expires_at);
    add_found(scan, target);
}

/* Moves a match into the list, once. */
static void keep_match(struct cgroups *cgroups, struct target *match)
{
    if (!match || match->path)
        return;
    match->path = pool_printf(&cgroups->pool, "%s%s", cgroups->mount_point, match->name);
    match->name = match->path + strlen(cgroups->mount_point);
    list_add(&cgroups->pool, &cgroups->list, *match);
}

static bool is_same(const struct target *a, const struct target *b)
{
    return a->id == b->id && a->sections == b->sections && a->finished_at == b->finished_at;
}

bool cgroups_refresh(struct cgroups *cgroups, const struct cgroups_request *request)
{
    struct cgroups fresh = {.expires_at = NEVER};
    struct scan scan = {.request = request, .cgroups = &fresh, .now = clock_now()};
    bool changed;

    find_existing(&scan);
    /* One that has run again under a finished one's name starts the time anew. */
    for (size_t i = 0; fresh.mount_point && i < request->seen->count; i++)
        add_finished(&scan, request->seen->at[i]);
    for (size_t i = 0; fresh.mount_point && i < request->counted->count; i++)
        add_finished(&scan, request->counted->at[i]);
    changed = scan.found.count != cgroups->list.count || fresh.error != cgroups->error ||
              fresh.root != cgroups->root || fresh.is_v1 != cgroups->is_v1;
    list_each (old, &cgroups->list) {
        struct target *match = table_get_text(&scan.by_name, old->name);

        changed |= !match || !is_same(match, old);
        /* A new cgroup with the name of a finished one is among the newest. */
        if (match && (!old->finished_at || match->finished_at))
            keep_match(&fresh, match);
    }
    list_each (match, &scan.found)
        keep_match(&fresh, *match);
    pool_free(&scan.scratch);
    cgroups->expires_at = fresh.expires_at;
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
