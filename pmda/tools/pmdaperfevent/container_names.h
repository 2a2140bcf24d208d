/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The names of Docker's and Podman's containers, from containers.name: only root can read the files
 * behind that, and pmproxy gives Prometheus no strings.
 */
#pragma once

#include "machine/cgroup_names.h"

/* A name that is not known yet is asked for, and is there at a later call. It lasts until the next.
 */
container_lookup container_name;
