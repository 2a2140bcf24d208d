/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The input is the file of saved totals, less its first line. */
#include <math.h>
#include <string.h>

#include "collector/saved_totals.h"
#include "fuzz/fuzz.h"

static const char *write_totals(struct pool *pool, const uint8_t *data, size_t size)
{
    const char *header = pool_printf(pool, "perfevent-totals 1 %s\n",
                                     sysfs_read(pool, "/proc/sys/kernel/random/boot_id") ?: "");
    char *text = pool_alloc(pool, strlen(header) + size + 1, 1);

    memcpy(stpcpy(text, header), data, size);
    return scratch_write(pool, "perfevent.totals", text, strlen(header) + size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct pool pool = {0};
    struct config *config = config_load(
        scratch_write_text(&pool, "perfevent.conf", "[cgroups]\nmatch = /**\nmax_cgroups = 2\n"),
        &(text_list){0});
    struct row_carryover carryover = {0};
    struct cgroup_rows table;
    size_t served = 0;

    cgroup_rows_init(&table);
    cgroup_rows_configure(&table, &config->cgroups, 0);
    saved_totals_load(&(struct saved_totals){.path = write_totals(&pool, data, size)}, &table,
                      &carryover);
    rows_each (const struct cgroup_row, row, &table.rows) {
        double coverage = row_coverage(&row->row);

        REQUIRE(isnan(coverage) || (coverage >= 0 && coverage <= 1), row->row.name);
        REQUIRE(cgroup_rows_at(&table, row->row.name) == row, row->row.name);
        if (row->row.alias)
            require_printable(row->row.alias);
        if (row->row.earlier)
            list_each (run, row->row.earlier)
                REQUIRE(run->work_ns <= row->row.work_ns && run->totals, row->row.name);
        served += row->row.is_served;
    }
    REQUIRE(served == table.rows.served && served <= 2 + table.finished_count, "the rows");
    row_carryover_free(&carryover);
    cgroup_rows_free(&table);
    config_free(config);
    pool_free(&pool);
    return 0;
}
