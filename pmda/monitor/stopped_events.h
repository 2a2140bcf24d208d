/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Events that counted once and count no more, as after a VM has moved to a stricter host. */
#pragma once

#include "monitor/monitor.h"

/* Withdraws the evidence of each watched event that stands still on every CPU. */
void stopped_events_find(struct monitor *monitor, uint64_t now);
