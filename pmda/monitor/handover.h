/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moves counters from their old groups to a new one, so that their totals cover the gap. */
#pragma once

#include "monitor/monitor.h"

/* Stops a group whose counters will go on in others. */
void handover_stop(struct group *old);
/* Starts a newly opened group, unless the monitor is paused, and moves its counters into it. */
void handover_start(struct monitor *monitor, struct group *group);
