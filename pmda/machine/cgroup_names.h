/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What people call a cgroup, from PCP and from files that anyone may read. */
#pragma once

#include "common/table.h"

struct cgroup_name {
    const char *text; /* NULL if there is none yet */
    bool may_come;    /* a later search could find one */
};

/* For a container that was there at that time, on the monotonic clock. It must not wait. */
typedef struct cgroup_name container_lookup(const char *id, uint64_t seen_at);

/* Keeps the directories that it has listed. A zeroed one is ready. */
struct cgroup_namer {
    container_lookup *containers; /* may be NULL */
    struct pool pool;
    struct table by_id; /* the names of pods and their containers */
    bool has_listed_pods;
};

struct unnamed_cgroup {
    const char *mount_point, *path;
    uint64_t seen_at;
    uint32_t job_owner; /* 0 if it is not known */
    bool has_ended;
};

/*
 * Such as "default/web-0", "default/web-0/nginx", "postgres", "vm db1", "user alice" or
 * "job 4182 alice". It is sanitized, and in the namer's pool.
 */
struct cgroup_name cgroup_name(struct cgroup_namer *namer, const struct unnamed_cgroup *cgroup);
