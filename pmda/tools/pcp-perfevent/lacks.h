/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the machine lacks, with which `status` and `check` begin. */
#pragma once

#include "common/text.h"

/* The lines of perfevent.status.lacks, and one more if there are names of dead events. */
text_list lacks_lines(struct pool *pool, const char *lacks, const text_list *dead);
void lacks_print(const text_list *lines);
