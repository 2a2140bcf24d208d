/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/reply_timer.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* The request may have waited for a step of other work before it was read. */
enum {
    ANSWER_AFTER_MS = 3000
};

static void *answer_when_late(void *state)
{
    struct reply_timer *timer = state;
    struct pollfd stop = {.fd = timer->stop_fd, .events = POLLIN};

    timer->has_answered = poll(&stop, 1, ANSWER_AFTER_MS) == 0;
    if (timer->has_answered)
        pmdaSendError(timer->dispatch, PM_ERR_PMDANOTREADY);
    return NULL;
}

void reply_timer_start(struct reply_timer *timer, pmdaInterface *dispatch)
{
    *timer = (struct reply_timer){.dispatch = dispatch, .stop_fd = eventfd(0, EFD_CLOEXEC)};
    if (timer->stop_fd >= 0 && pthread_create(&timer->thread, NULL, answer_when_late, timer) != 0) {
        close(timer->stop_fd);
        timer->stop_fd = -1;
    }
}

bool reply_timer_stop(struct reply_timer *timer)
{
    if (timer->stop_fd < 0)
        return false;
    eventfd_write(timer->stop_fd, 1);
    pthread_join(timer->thread, NULL);
    close(timer->stop_fd);
    return timer->has_answered;
}
