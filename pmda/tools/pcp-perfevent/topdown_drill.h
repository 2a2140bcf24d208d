/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `topdown --drill`: counts level 1, then the nodes under its bottleneck, and so on down. */
#pragma once

#include "tools/pcp-perfevent/topdown.h"

/* Returns the exit status. */
int topdown_drill(struct topdown *topdown);
