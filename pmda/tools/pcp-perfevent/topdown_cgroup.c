/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_cgroup.h"

#include <err.h>

#include "common/text.h"
#include "tools/pcp-perfevent/commands.h"
#include "tools/pcp-perfevent/job_id.h"

enum {
    PATHS_LISTED_MAX = 10
};

const char *cgroup_pick(struct pool *pool, const char *typed, const text_list *paths)
{
    const struct job_id id = job_id_parse(pool, typed);
    const char *ending = pool_printf(pool, "/%s", typed), *picked = NULL;
    text_list matches = {0};

    list_each (path, paths) {
        const char *shown = text_sanitize(pool_copy(pool, *path));

        if (job_id_matches(&id, shown) || text_ends(shown, ending)) {
            list_add(pool, &matches, shown);
            picked = *path;
        }
    }
    if (matches.count > 1)
        errx(EXIT_USAGE, "several cgroups are called '%s'; give one of %s", typed,
             text_join(pool, &matches, ", ", PATHS_LISTED_MAX));
    return picked;
}
