/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Lets the host's real cgroups run on simulated CPUs, and times the simulated BPF program. */
#pragma once

#include <stdint.h>

/* Spent so far in place of the real program and its interrupts. */
extern uint64_t simulated_flush_ns;

/* Deals out the cgroups in a directory just below the hierarchy's root, several to each CPU. */
void simulated_run_cgroups(const char *directory, int cpus);
