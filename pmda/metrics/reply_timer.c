/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/reply_timer.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "common/clock.h"
#include "metrics/busy.h"

/* The request may have waited for a step of other work before it was read. */
#define ANSWER_AFTER_NS (3 * SECOND)

/* False if the timer was stopped first. */
static bool wait_until_late(const struct reply_timer *timer)
{
    struct pollfd stop = {.fd = timer->stop_fd, .events = POLLIN};
    uint64_t now = clock_now();
    struct timespec left = clock_timespec(timer->late_at > now ? timer->late_at - now : 0);

    return ppoll(&stop, 1, &left, NULL) == 0;
}

static void *answer_when_late(void *state)
{
    struct reply_timer *timer = state;

    timer->has_answered = wait_until_late(timer);
    if (timer->has_answered) {
        pmdaSendError(timer->dispatch, PM_ERR_AGAIN);
        busy_serve(timer->dispatch, timer->stop_fd);
    }
    return NULL;
}

static void *serve_when_late(void *state)
{
    struct reply_timer *timer = state;

    if (wait_until_late(timer))
        busy_serve(timer->dispatch, timer->stop_fd);
    return NULL;
}

void reply_timer_resume(struct reply_timer *timer)
{
    timer->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (timer->stop_fd >= 0 && pthread_create(&timer->thread, NULL, timer->run, timer) != 0) {
        close(timer->stop_fd);
        timer->stop_fd = -1;
    }
}

void reply_timer_suspend(struct reply_timer *timer)
{
    if (timer->stop_fd < 0)
        return;
    eventfd_write(timer->stop_fd, 1);
    pthread_join(timer->thread, NULL);
    close(timer->stop_fd);
    timer->stop_fd = -1;
}

static void start(struct reply_timer *timer, pmdaInterface *dispatch, void *(*run)(void *))
{
    *timer = (struct reply_timer){
        .dispatch = dispatch, .run = run, .late_at = clock_now() + ANSWER_AFTER_NS};
    reply_timer_resume(timer);
}

void reply_timer_start(struct reply_timer *timer, pmdaInterface *dispatch)
{
    start(timer, dispatch, answer_when_late);
}

void reply_timer_start_between(struct reply_timer *timer, pmdaInterface *dispatch)
{
    start(timer, dispatch, serve_when_late);
}

bool reply_timer_stop(struct reply_timer *timer)
{
    reply_timer_suspend(timer);
    busy_catch_up(timer->dispatch);
    if (timer->has_answered)
        timer->dispatch->version.any.ext->e_outfd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    return timer->has_answered;
}

/* libpcp_pmda always replies, so the reply to a request that has had one goes elsewhere. */
int reply_timer_serve_request(pmdaInterface *dispatch)
{
    pmdaExt *pmda = dispatch->version.any.ext;
    int to_pmcd = pmda->e_outfd, error = __pmdaMainPDU(dispatch);

    if (pmda->e_outfd == to_pmcd)
        return error;
    close(pmda->e_outfd);
    pmda->e_outfd = to_pmcd;
    return 0;
}
