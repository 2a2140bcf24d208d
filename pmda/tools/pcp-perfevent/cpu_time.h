/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The Linux agent's metrics of CPU time, in milliseconds. */
#pragma once

/* These add up to the time in which the CPUs ran something. `of` is "all" or "percpu". */
#define BUSY_TIME_METRICS(of)                                                                      \
    "kernel." of ".cpu.user", "kernel." of ".cpu.sys", "kernel." of ".cpu.nice",                   \
        "kernel." of ".cpu.intr"
#define STEAL_TIME_METRIC "kernel.all.cpu.steal"
