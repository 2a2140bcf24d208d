/* SPDX-License-Identifier: GPL-2.0-or-later */
/* kernel.perf_event_paranoid, which decides what privilege opening an event needs. */
#pragma once

#include "machine/sysfs.h"

/* Debian adds this level, at which CAP_PERFMON is not enough. */
enum {
    PARANOID_NEEDS_SYS_ADMIN = 3
};

static inline int perf_event_paranoid(void)
{
    return (int)sysfs_number(2, "/proc/sys/kernel/perf_event_paranoid");
}
