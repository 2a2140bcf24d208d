/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Learns from uevents when a CPU goes offline or comes online. */
#pragma once

#include "collector/collector.h"

/* A socket, or -1 with a problem added. Open it before the online CPUs are first read. */
int hotplug_open(struct problems *problems);
void hotplug_read(int fd, struct collector *collector);
