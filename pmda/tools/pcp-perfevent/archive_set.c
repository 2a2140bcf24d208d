/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/archive_set.h"

#include <dirent.h>
#include <err.h>
#include <sys/param.h>

#include "metrics/builtin.h"
#include "tools/pcp-perfevent/archive_index.h"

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

int archive_member_by_start(const void *a, const void *b)
{
    const struct archive_member *left = a, *right = b;

    return THREE_WAY(left->span.start, right->span.start) ?: strcmp(left->name, right->name);
}

/* INT64_MAX if there is none. The members are in order. */
static int64_t start_after(const archive_member_list *members, int64_t time)
{
    list_each (member, members)
        if (member->span.start > time)
            return member->span.start;
    return INT64_MAX;
}

archive_member_list archive_set_by_time(struct pool *pool, const char *set)
{
    const archive_member_list members = archive_set_members(pool, set);

    if (!members.count)
        errx(EXIT_FAILURE, "%s holds no archive; name pmlogger's directory for one host", set);
    list_each (member, &members) {
        struct archive_index index;

        member->span = (struct time_span){0, INT64_MAX};
        if (archive_index_read(pool, member->name, &index)) {
            member->host = index.host;
            member->span = (struct time_span){index.start, MAX(index.start, index.last_entry)};
        }
    }
    list_sort(&members, archive_member_by_start);
    /* After a crash some records follow the last entry, but only until pmlogger began again. */
    list_each (member, &members)
        member->span.end = start_after(&members, member->span.end);
    return members;
}

void archive_set_check_host(const char **of_set, const char *host)
{
    if (*of_set && strcmp(*of_set, host) != 0)
        errx(EXIT_FAILURE, "the archives are of %s and of %s; name those of one host", *of_set,
             host);
    *of_set = host;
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
