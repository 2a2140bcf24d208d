/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Notices when cgroups come and go. */
#pragma once

#include "collector/collector.h"

struct watch_set {
    struct pool pool;
    struct idset descriptors;
    struct table directories; /* by descriptor */
    bool is_incomplete;       /* some directory could not be watched */
};

struct cgroup_watch {
    int fd, open_error;
    struct watch_set last_scan, this_scan;
    struct problems *problems;
};

void cgroup_watch_open(struct cgroup_watch *watch, struct problems *problems);
void cgroup_watch_free(struct cgroup_watch *watch);
/* A cgroups_watcher, with a cgroup_watch as its state. */
void cgroup_watch_add(void *state, const char *directory);
/* For when fd is readable. */
void cgroup_watch_read(struct cgroup_watch *watch, struct collector *collector);
