/* SPDX-License-Identifier: GPL-2.0-or-later */
/* When the cgroups' rows get the names that people know. A name never changes. */
#pragma once

#include "machine/cgroup_names.h"
#include "monitor/cgroup_rows.h"

/* Looks for the names that are still unknown. `containers` may be NULL. */
void cgroup_rows_find_names(struct cgroup_rows *table, container_lookup *containers);
/* Names the job that the cgroup of a task is in, which may be over by the next search. */
void cgroup_rows_name_job(struct cgroup_rows *table, const char *task_path, uint32_t owner);
