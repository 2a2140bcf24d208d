/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The perf record command that finds the code behind a view's bottleneck. */
#pragma once

#include "machine/machine.h"
#include "tools/pcp-perfevent/topdown_view.h"

/*
 * As a shell takes it. `machine` is the one that was measured, between event_tables_begin() and
 * its end, or NULL if that is not at hand.
 */
const char *record_command(struct pool *pool, const struct view *view, struct machine *machine);
