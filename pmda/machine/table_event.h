/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One event of the vendors' tables, as an alias. */
#pragma once

#include "machine/alias.h"
#include "machine/table_file.h"

struct table_event {
    struct alias alias;    /* its name is in lower case, as `perf list` shows it */
    const char *unit;      /* the PMUs that count it, by perf's name for them; NULL for the core */
    const char *compat;    /* a pattern for those PMUs' identifier file, or NULL */
    const char *directory; /* of its CPU's tables; NULL if it is from a "sys" directory */
    bool deprecated;
};

/* NULL if the record is no event. It leaves `directory` to the caller. */
struct table_event *table_event_make(struct pool *pool, const struct table_record *record);
struct table_event *table_event_copy(struct pool *pool, const struct table_event *event);
