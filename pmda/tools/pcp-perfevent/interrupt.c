/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/interrupt.h"

#include <errno.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/pool.h"

/* A background job ignores SIGINT, and one under nohup SIGHUP. */
sigset_t interrupt_hold(void)
{
    static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
    struct sigaction action;
    sigset_t held;

    sigemptyset(&held);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (sigaction(signals[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&held, signals[i]);
    sigprocmask(SIG_BLOCK, &held, NULL);
    return held;
}

bool interrupt_sleep_until(uint64_t when, const sigset_t *held)
{
    for (;;) {
        const uint64_t now = clock_now();
        const struct timespec rest = clock_timespec(when - MIN(when, now));

        if (sigtimedwait(held, NULL, &rest) > 0)
            return false;
        if (errno != EINTR)
            return true;
    }
}

void interrupt_release(const sigset_t *held)
{
    sigprocmask(SIG_UNBLOCK, held, NULL);
}
