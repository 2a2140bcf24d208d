/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hotplug for a tree of ordinary files under SYSFS_MOUNT_POINT, for which there are no uevents. */
#pragma once

#include "collector/collector.h"

/* A descriptor that is readable once a list of CPUs has been rewritten; -1 for the real /sys. */
int cpu_list_watch_open(const struct topology *topology);
void cpu_list_watch_read(int fd, struct collector *collector);
