/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hears when cgroups come and go, and when a described machine's list of CPUs is rewritten. */
#pragma once

#include "collector/collector.h"

struct watches {
    struct pool pool;
    struct idset descriptors;
};

struct treewatch {
    int fd, cpus_watch;
    struct watches kept, renewed; /* by the last scan, and by the one under way */
    struct problems *problems;
};

void treewatch_open(struct treewatch *watch, struct problems *problems);
void treewatch_free(struct treewatch *watch);
/* A tree under SYSFS_MOUNT_POINT is ordinary files, for which the kernel sends no uevents. */
void treewatch_add_cpus(struct treewatch *watch, const struct topology *topology);
/* A cgroups_watcher, with a treewatch as its state. */
void treewatch_add_directory(void *state, const char *directory);
void treewatch_hear(struct treewatch *watch, struct collector *collector);
