/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/paths.h"

#include <pcp/pmapi.h>

#include "common/file.h"

const char *path_of_config(struct pool *pool)
{
    return pool_printf(pool, "%s/perfevent/perfevent.conf", pmGetConfig("PCP_PMDAS_DIR"));
}

const char *path_of_lock(struct pool *pool)
{
    return pool_printf(pool, "%s/perfevent/perflock", pmGetConfig("PCP_PMDAS_DIR"));
}

const char *path_of_pause_rule(struct pool *pool)
{
    return pool_printf(pool, "%s/config/perfevent-ng/pause-rule", pmGetConfig("PCP_VAR_DIR"));
}

const char *path_of_state(struct pool *pool)
{
    return pool_printf(pool, "%s/config/pmda/perfevent.ids", pmGetConfig("PCP_VAR_DIR"));
}

/* The file changes often and is of no use after a reboot, so it belongs in memory. */
const char *path_of_totals(struct pool *pool)
{
    return pool_printf(pool, "%s/perfevent.totals", pmGetConfig("PCP_RUN_DIR"));
}

text_list paths_of_bundles(struct pool *pool)
{
    text_list directories = {0};
    const char *shipped = file_beside_program(pool, "bundles");

    list_add(pool, &directories,
             pool_printf(pool, "%s/perfevent/bundles", pmGetConfig("PCP_SYSCONF_DIR")));
    if (shipped)
        list_add(pool, &directories, shipped);
    return directories;
}
