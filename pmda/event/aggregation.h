/* SPDX-License-Identifier: GPL-2.0-or-later */
/* [agent] per: bundles and formulas by core, socket and so on, as with perf's --per-* options. */
#pragma once

#include "event/resolver.h"

/* Fills the set's aggregates. Call it once the outputs are complete. */
void aggregates_add(struct resolver *resolver);
