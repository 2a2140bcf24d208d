/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/archive_set.h"

#include <dirent.h>

#include "metrics/builtin.h"

static void add_members(struct pool *pool, archive_member_list *members, const char *name)
{
    DIR *directory = opendir(name);

    if (!directory) {
        list_add(pool, members, {name, .is_named = true});
        return;
    }
    for (const struct dirent *file; (file = readdir(directory));) {
        const char *suffix = strstr(file->d_name, ".meta");

        /* It may be compressed. */
        if (suffix && (!suffix[5] || suffix + 5 == strrchr(suffix, '.')))
            list_add(
                pool, members,
                {pool_printf(pool, "%s/%.*s", name, (int)(suffix - file->d_name), file->d_name),
                 .is_named = false});
    }
    closedir(directory);
}

archive_member_list archive_set_members(struct pool *pool, const char *set)
{
    archive_member_list members = {0};

    for (char *rest = pool_copy(pool, set); rest;)
        add_members(pool, &members, strsep(&rest, ","));
    return members;
}

static void add_name(const char *name, void *state)
{
    struct archive_names *found = state;

    if (table_get_text(&found->pmids, name))
        return;
    name = pool_copy(&found->pool, name);
    list_add(&found->pool, &found->names, name);
    table_put_text(&found->pool, &found->pmids, name, pool_new(&found->pool, pmID));
}

struct archive_names archive_set_names(const char *set)
{
    struct archive_names found = {0};
    const archive_member_list members = archive_set_members(&found.pool, set);

    for (size_t i = 0; members.count > 1 && i < members.count; i++) {
        int context = pmNewContext(PM_CONTEXT_ARCHIVE, members.at[i].name);
        size_t known = found.names.count;

        if (context < 0)
            continue;
        pmTraversePMNS_r(ROOT, add_name, &found);
        for (size_t n = known; n < found.names.count; n++)
            pmLookupName(1, &found.names.at[n], table_get_text(&found.pmids, found.names.at[n]));
        pmDestroyContext(context);
    }
    return found;
}
