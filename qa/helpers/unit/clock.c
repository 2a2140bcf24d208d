/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Time passes only when something sleeps, so no test waits and none depends on the load. */
#include "common/clock.h"

int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_nanosleep(clockid_t clock, int flags, const struct timespec *until,
                           struct timespec *left);

static uint64_t now = SECOND;

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = clock_timespec(now);
    return 0;
}

int __wrap_clock_nanosleep(clockid_t clock, int flags, const struct timespec *until,
                           struct timespec *left)
{
    uint64_t when = (uint64_t)until->tv_sec * SECOND + (uint64_t)until->tv_nsec;

    (void)clock, (void)flags, (void)left;
    now = when > now ? when : now;
    return 0;
}
