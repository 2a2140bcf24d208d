/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns what BPF has attributed to each cgroup into the totals and states of its counters. */
#pragma once

#include "monitor/attribution.h"

/* Its state is the struct attribution. */
account_crediter accounts_credit;
/* Call it after a drain, after news, and after the accounts have been bound. */
void accounts_update(struct monitor *monitor);
