/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cgroup v2 directories that match a list of patterns. */
#pragma once

#include "machine/target.h"

struct cgroups {
    struct pool pool;
    const char *mount_point; /* NULL if cgroup v2 is not mounted */
    target_list list;
    const char *unlisted; /* a directory that could not be searched, if any */
    int error;
};

/* Told of each directory in which a match could appear or vanish, before it is listed. */
typedef void cgroups_watcher(void *state, const char *directory);

/*
 * Scans again, and returns true if the list changed. Cgroups that stay keep their order, ahead of
 * new ones, so that a limit always leaves out the newest.
 */
bool cgroups_refresh(struct cgroups *cgroups, const text_list *patterns, cgroups_watcher *watch,
                     void *state);
void cgroups_free(struct cgroups *cgroups);
