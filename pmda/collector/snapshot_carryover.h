/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lays the snapshots out for a new plan, so that a formula's interval continues through a reload.
 */
#pragma once

#include "collector/snapshot.h"

/* `old` is NULL for the first plan. */
void snapshots_move(struct snapshots *snapshots, const struct series_set *old,
                    const struct series_set *fresh);
