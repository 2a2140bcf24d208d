/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Serves a bundle's [ratios], which are formulas over its outputs. */
#pragma once

#include "event/outputs.h"
#include "event/resolver.h"

/* `whole` stands for the bundle, whose outputs must have been added under its name. */
void ratios_add(struct resolver *resolver, struct outputs *outputs, const struct output *whole);
/* The two ratios by cgroup that clients derive as perfratio.cgroup, where their counts exist. */
void ratios_add_cgroup_ipc(struct resolver *resolver, struct outputs *outputs);
