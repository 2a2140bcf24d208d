/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `top --json` */
#pragma once

#include "tools/pcp-perfevent/top_ranking.h"

/* One object, with the first `rows` of the ranking. */
void ranking_print_json(const struct ranking *ranking, size_t rows);
