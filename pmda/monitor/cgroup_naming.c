/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/cgroup_naming.h"

#include <string.h>

#include "machine/cgroup_identity.h"

#define NAMING_GAP_NS SECOND
#define NAMING_NS (50 * MILLISECOND)

static void find_name(const struct cgroup_rows *table, struct cgroup_namer *namer,
                      struct cgroup_row *row)
{
    const struct cgroup_name found = cgroup_name(
        namer, &(struct unnamed_cgroup){table->hierarchy.mount_point, row->row.name, row->added_at,
                                        row->job_owner, row->stage == CGROUP_FINISHED});

    row->is_nameless = !found.may_come;
    if (found.text) {
        row_set_known_name(&row->row, found.text);
        row->row.changed_in = table->rows.changes;
    }
}

/* A search that has failed is repeated only so often, but at once when the cgroup has ended. */
static bool is_search_due(const struct cgroup_row *row, uint64_t now)
{
    if (!row->row.is_served || row->row.alias || row->is_nameless)
        return false;
    return now >= row->next_naming_at || row->stage == CGROUP_FINISHED;
}

void cgroup_rows_find_names(struct cgroup_rows *table, container_lookup *containers)
{
    uint64_t began = clock_now();
    struct cgroup_namer namer = {.containers = containers};

    if (!table->hierarchy.mount_point)
        return;
    rows_each (struct cgroup_row, row, &table->rows) {
        if (is_search_due(row, began) && clock_now() < began + NAMING_NS) {
            find_name(table, &namer, row);
            row->next_naming_at = began + NAMING_GAP_NS;
        }
    }
    pool_free(&namer.pool);
}

void cgroup_rows_name_job(struct cgroup_rows *table, const char *task_path, uint32_t owner)
{
    struct cgroup_namer namer = {0};

    for (const char *slash = task_path; (slash = strchr(slash + 1, '/'));) {
        struct cgroup_row *row = table_get(&table->by_path, task_path, (size_t)(slash - task_path));

        if (!row || row->row.alias ||
            !cgroup_identify(&namer.pool, strrchr(row->row.name, '/')).job_id)
            continue;
        row->job_owner = owner;
        find_name(table, &namer, row);
    }
    pool_free(&namer.pool);
}
