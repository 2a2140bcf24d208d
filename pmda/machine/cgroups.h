/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The hierarchy of cgroups that has the perf_event controller, as its file system shows it. */
#pragma once

#include "machine/target.h"

struct cgroup_hierarchy {
    struct pool pool;
    const char *mount_point; /* NULL if there is no such hierarchy */
    uint64_t root;           /* the id of the cgroup there */
    bool is_v1;
    const char *unlisted; /* what the last walk could not search, if anything */
    int error;
};

/* Told of each directory in which a match could appear or vanish, before it is listed. */
typedef void cgroups_watcher(void *state, const char *directory);
typedef void cgroups_visitor(void *state, const char *path, uint64_t id);

struct cgroups_walk {
    const cgroup_section_list *sections;
    cgroups_visitor *visit; /* each cgroup that they choose, after those above it */
    void *visit_state;
    cgroups_watcher *watch; /* may be NULL; a NULL directory ends the walk */
    void *watch_state;
};

/* Finds the hierarchy anew, and walks it. */
void cgroups_walk(struct cgroup_hierarchy *hierarchy, const struct cgroups_walk *walk);
/* Whether the agent's user may not look for the cgroup, so that a walk says nothing about it. */
bool cgroup_is_hidden(const struct cgroup_hierarchy *hierarchy, const char *path);
/* The CPU time of the cgroup and those below it. False if it cannot be read, as on cgroup v1. */
bool cgroup_usage(const struct cgroup_hierarchy *hierarchy, const char *path, uint64_t *usage_ns);
