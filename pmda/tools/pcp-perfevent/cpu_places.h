/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a CPU of this machine sits, in the words of the agent's instances. */
#pragma once

#include <stdint.h>

#include "common/pool.h"

/* Each name that its core and its socket may have, and its core type. Empty if it is not online. */
text_list cpu_places(struct pool *pool, uint64_t cpu);
