/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The names of Docker's and Podman's containers, from containers.name: only root can read the files
 * behind that, and pmproxy gives Prometheus no strings.
 */
#pragma once

#include "machine/cgroup_names.h"

/* An unknown name is asked for, and is there at a later call. A name lasts until the next call. */
container_lookup container_name;
