/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What people call a cgroup, from files that any user may read. No manager is asked. */
#pragma once

#include "common/table.h"

/* Keeps the directories that it has listed. A zeroed one is ready. */
struct cgroup_namer {
    struct pool pool;
    struct table by_id; /* the names of pods and their containers */
    bool has_listed_pods;
};

/* Whether its path leaves any hope of a name. */
bool cgroup_may_have_name(const char *path);
/*
 * Such as "default/web-0", "default/web-0/nginx", "vm db1", "user alice" or "job 4182 alice".
 * It is sanitized, and in the namer's pool. NULL if there is none yet.
 */
const char *cgroup_name(struct cgroup_namer *namer, const char *mount_point, const char *path);
