/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An event that a PMU knows by name. Its users need not know where the definition came from. */
#pragma once

#include "machine/sysfs.h"

struct alias {
    const char *name;
    const char *origin;      /* where it is defined, for messages */
    const char *terms;       /* "event=0x3c,umask=0x1"; NULL if they could not be read */
    int error;               /* errno, in that case */
    const char *fault;       /* why a table's terms would be wrong, or NULL */
    const char *summary;     /* one line, or NULL */
    const char *description; /* or NULL */
    double scale;            /* what one count is worth; 0 if not given, NAN if unusable */
    const char *scale_text;  /* as written, or NULL */
    const char *unit;        /* of the scaled count, or NULL */
    bool snapshot;           /* it is a level, and not a running count */
    bool from_table;         /* a vendor's, and not the kernel's */
};

/* False for the files of a PMU's events/ that only describe another, such as NAME.scale. */
bool alias_is_sysfs_event(const char *file);
/* Returns an errno if a file could not be read for now, so that the alias may be incomplete. */
int alias_read_sysfs(struct pool *pool, const char *pmu_path, const char *name,
                     struct alias *alias);
