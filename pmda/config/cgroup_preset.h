/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where systemd, the container runtimes, Kubernetes and Slurm put their cgroups. */
#pragma once

#define CGROUP_PRESET_NAMES "services, users, containers, pods, jobs"

/* A preset's patterns, with spaces between them. NULL if there is no such preset. */
const char *cgroup_preset_patterns(const char *name);
