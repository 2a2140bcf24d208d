/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The collector's dealings with cgroups and other rows. Private to this stage. */
#pragma once

#include "collector/private.h"

/* Before a plan: has the rows follow the config, and returns whether to count with BPF. */
bool cgroups_prepare(struct collector *collector);
/* The cgroups that need groups of their own, oldest first. */
target_list cgroups_targets(const struct collector *collector, struct pool *pool);
/* For the events method. Returns whether a new plan is needed. */
bool cgroups_scan(struct collector *collector);

/* When cgroups_save() is due, or NEVER. */
uint64_t cgroups_save_due(const struct collector *collector);
void cgroups_save(struct collector *collector);
