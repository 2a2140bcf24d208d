/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The cgroups that the config chooses, in the hierarchy that has the perf_event controller. */
#pragma once

#include "machine/target.h"

struct cgroups {
    struct pool pool;
    const char *mount_point; /* NULL if there is no such hierarchy */
    uint64_t root;           /* the id of the cgroup there */
    bool is_v1;
    target_list list;     /* those that exist, and those that have finished lately */
    uint64_t expires_at;  /* when the first of the latter is to go, or NEVER */
    const char *unlisted; /* a directory that could not be searched, if any */
    int error;
};

/* Told of each directory in which a match could appear or vanish, before it is listed. */
typedef void cgroups_watcher(void *state, const char *directory);

struct cgroups_request {
    const cgroup_section_list *sections;
    const target_list *counted; /* so far; one of these that has gone is kept for a while */
    const target_list *seen;    /* others that have run, and are kept likewise if they are chosen */
    cgroups_watcher *watch;     /* may be NULL */
    void *state;
};

/*
 * Scans again, and returns true if the list changed. Cgroups that stay keep their order, ahead of
 * new ones, so that a limit always leaves out the newest.
 */
bool cgroups_refresh(struct cgroups *cgroups, const struct cgroups_request *request);
void cgroups_free(struct cgroups *cgroups);
