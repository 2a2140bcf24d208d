/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a cgroup's path says about it, as systemd, Kubernetes, Docker and Slurm lay them out. */
#pragma once

#include "common/pool.h"

/* Each is NULL if the path gives none. A cgroup has those of the cgroups above it too. */
struct cgroup_identity {
    const char *unit, *pod_uid, *container_id, *job_id;
    const char *vm, *uid; /* a libvirt guest's name, and the number of a user's slice */
};

/* systemd writes a dash within a name as \x2d. This changes the name in place. */
char *cgroup_with_dashes(char *name);
struct cgroup_identity cgroup_identify(struct pool *pool, const char *path);
