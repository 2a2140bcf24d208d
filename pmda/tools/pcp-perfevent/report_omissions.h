/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says what a report could not look at, so that its silence is not taken for good news. */
#pragma once

#include "tools/pcp-perfevent/history.h"

/* `baseline` may be NULL. */
text_list text_of_omissions(struct pool *pool, const struct history *history,
                            const struct history *baseline);
