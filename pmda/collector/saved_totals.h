/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The file that keeps the cgroups' totals through a restart. Its format is in
 * perfevent-internals(7). Private to this stage.
 */
#pragma once

#include "collector/row_carryover.h"
#include "monitor/cgroup_rows.h"

struct saved_totals {
    const char *path;
    long size, size_when_written; /* the latter is 0 if the next save must write it all */
    int error;                    /* errno, of the last save */
};

/* Adds the saved rows that the table's sections still choose, and skips what is unreadable. */
void saved_totals_load(const struct saved_totals *file, struct cgroup_rows *table,
                       struct row_carryover *carryover);
/* Appends the rows that have changed since the last call. */
void saved_totals_save(struct saved_totals *file, struct cgroup_rows *table,
                       const struct row_carryover *carryover);
