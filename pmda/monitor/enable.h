/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starts, stops and freezes a group, with the read that each of those needs. */
#pragma once

#include "monitor/group.h"

void group_start(struct group *group);
/* Reads the group one last time, and frees its counters for others. */
void group_stop(struct group *group);
/* The totals leave out what a group counts while it is frozen. */
void group_freeze(struct group *group, bool is_frozen);
