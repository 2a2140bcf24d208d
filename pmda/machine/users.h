/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Users' names, from files: getpwuid() may wait for a server until pmcd gives up on the agent. */
#pragma once

#include "common/pool.h"

/* NULL unless the user is logged in, or is in /etc/passwd. */
const char *user_name(struct pool *pool, unsigned long uid);
