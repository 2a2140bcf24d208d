/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The daemon's main thread: it sleeps until pmcd, the kernel or a timer wakes it. */
#pragma once

#include "tools/pmdaperfevent/daemon.h"

/* Returns when pmcd has gone, or at SIGTERM. */
void daemon_loop(struct daemon *daemon);
