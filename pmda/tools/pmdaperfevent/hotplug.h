/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Learns from uevents when a CPU goes offline or comes online. */
#pragma once

#include "collector/collector.h"

/* A socket, or -1 with a problem added. Open it before the online CPUs are first read. */
int hotplug_open(struct problems *problems);
/* For when the socket is readable. If it may not be read, it is closed and *fd becomes -1. */
void hotplug_read(int *fd, struct collector *collector, struct problems *problems);
/* Without the socket: tells the collector of the CPUs that have come or gone. */
void hotplug_poll(struct collector *collector);
