/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A path that is made again continues its totals, since a counter must not fall. What they held at
 * that moment lets a client take the runs apart.
 */
#pragma once

#include "collector/row_carryover.h"

/* From now on, a row that begins again keeps what the carryover's series then had for it. */
void earlier_runs_follow(struct rows *rows, const struct row_carryover *carryover);
