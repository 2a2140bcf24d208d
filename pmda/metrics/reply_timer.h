/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * pmcd drops an agent that does not answer in 5 s, and the totals go with it. This answers "Try
 * again" shortly before, from a thread of its own, since the agent's may be waiting for a disk.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "metrics/pcp.h"

struct reply_timer {
    pmdaInterface *dispatch;
    pthread_t thread;
    void *(*run)(void *);
    uint64_t late_at;
    int stop_fd; /* -1 while there is no thread */
    bool has_answered;
};

/* Call it while serving a request, and send pmcd nothing until the timer is stopped. */
void reply_timer_start(struct reply_timer *timer, pmdaInterface *dispatch);
/* For work between two requests. Those that come when it is late get "Try again". */
void reply_timer_start_between(struct reply_timer *timer, pmdaInterface *dispatch);
/* These end and remake the thread of such a timer, whose time runs on. */
void reply_timer_suspend(struct reply_timer *timer);
void reply_timer_resume(struct reply_timer *timer);
/* True if it has answered the request that is being served. */
bool reply_timer_stop(struct reply_timer *timer);
/* Reads one request from pmcd and serves it. Negative if pmcd has gone. */
int reply_timer_serve_request(pmdaInterface *dispatch);
