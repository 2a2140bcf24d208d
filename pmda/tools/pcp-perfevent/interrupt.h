/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lets Ctrl-C end a wait, and not the program. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* Blocks SIGINT, SIGTERM and SIGHUP for interrupt_sleep_until(), unless they are ignored. */
sigset_t interrupt_hold(void);
/* On the monotonic clock. False if one of the signals came first. */
bool interrupt_sleep_until(uint64_t when, const sigset_t *held);
void interrupt_release(const sigset_t *held);
