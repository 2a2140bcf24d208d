/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/loop.h"

#include <limits.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "common/clock.h"
#include "metrics/reply_timer.h"
#include "tools/pmdaperfevent/cpu_list_watch.h"
#include "tools/pmdaperfevent/hotplug.h"
#include "tools/pmdaperfevent/polling.h"

#define YIELD_NS (100 * MILLISECOND)

enum source {
    PMCD,
    SIGNALS,
    HOTPLUG,
    CPU_LIST,
    CGROUPS,
    NOTICES,
    LOCK,
    SOURCES
};

/* poll() would wait on every source anew for each request, and fails at a low RLIMIT_NOFILE. */
struct poller {
    int epoll_fd;
    int fds[SOURCES];  /* -1 for one that could not be opened */
    unsigned fired;    /* a bit for each source that has been readable since it was armed */
    unsigned revision; /* the collector's, when its descriptor was last added */
};

static bool has(unsigned sources, enum source source)
{
    return sources & 1U << source;
}

static uint64_t next_due(const struct daemon *daemon)
{
    const struct lock_watch *lock = &daemon->lock;

    return MIN(collector_due(daemon->agent.collector),
               MIN(lock->check_at ?: NEVER, lock->ignore_until ?: NEVER));
}

static void step(struct daemon *daemon)
{
    bool may_be_slow = collector_step_may_be_slow(daemon->agent.collector);
    struct reply_timer timer;

    if (may_be_slow)
        reply_timer_start_between(&timer, &daemon->dispatch);
    collector_step(daemon->agent.collector);
    if (may_be_slow)
        reply_timer_stop(&timer);
}

static void do_what_is_due(struct daemon *daemon)
{
    struct collector *collector = daemon->agent.collector;
    struct lock_watch *lock = &daemon->lock;

    if (lock_watch_check(lock))
        agent_pause(&daemon->agent, lock->paused);
    if (lock->paused || daemon->agent.pause.holders.count)
        pause_update(&daemon->agent, lock->paused ? lock->fd : -1);
    step(daemon);
    if (lock->paused && !collector_status(collector).switching)
        lock_watch_confirm_pause(lock);
    agent_sync(&daemon->agent);
    if (clock_now() >= lock->ignore_until)
        lock->ignore_until = 0;
}

/* One request can be several messages, and a step may be slow, so pmcd goes first for a while. */
static bool is_time_to_work(struct daemon *daemon, bool pmcd_waits)
{
    uint64_t due = next_due(daemon), now = due == NEVER ? 0 : clock_now();

    if (now < due)
        return false;
    daemon->yielding_since = daemon->yielding_since ?: now;
    if (pmcd_waits && now < daemon->yielding_since + YIELD_NS)
        return false;
    daemon->yielding_since = 0;
    return true;
}

/* Inotify wakes a waiter whatever its mask, so its sources are silenced by being one-shot. */
static struct epoll_event event_for(enum source source)
{
    uint32_t one_shot = source == CGROUPS || source == LOCK ? EPOLLONESHOT : 0;

    return (struct epoll_event){.events = EPOLLIN | one_shot, .data.u32 = source};
}

static bool watch_sources(struct poller *poller, struct daemon *daemon)
{
    *poller = (struct poller){.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
                              .fds = {[PMCD] = __pmdaInFd(&daemon->dispatch),
                                      [SIGNALS] = daemon->signal_fd,
                                      [HOTPLUG] = daemon->hotplug_fd,
                                      [CPU_LIST] = daemon->cpu_list_fd,
                                      [CGROUPS] = daemon->cgroups.fd,
                                      [NOTICES] = -1,
                                      [LOCK] = daemon->lock.notify_fd}};
    for (unsigned source = 0; source < SOURCES && poller->epoll_fd >= 0; source++) {
        struct epoll_event event = event_for(source);

        if (poller->fds[source] >= 0 &&
            epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, poller->fds[source], &event) < 0)
            return false;
    }
    return poller->epoll_fd >= 0;
}

static void rearm(struct poller *poller, enum source source)
{
    struct epoll_event event = event_for(source);

    if (epoll_ctl(poller->epoll_fd, EPOLL_CTL_MOD, poller->fds[source], &event) == 0)
        poller->fired &= ~(1U << source);
}

/* A new plan may have a new descriptor. The old one left the epoll set when it was closed. */
static void watch_notices(struct poller *poller, const struct collector *collector)
{
    struct epoll_event event = event_for(NOTICES);

    if (poller->revision != collector_revision(collector) && collector_poll_fd(collector) >= 0)
        epoll_ctl(poller->epoll_fd, EPOLL_CTL_ADD, collector_poll_fd(collector), &event);
    poller->revision = collector_revision(collector);
}

static int milliseconds_until(uint64_t when)
{
    uint64_t now;

    if (when == NEVER)
        return -1;
    now = clock_now();
    return when <= now ? 0 : (int)MIN(howmany(when - now, MILLISECOND), INT_MAX);
}

/* Returns a bit for each source that is readable. */
static unsigned wait_for_input(struct poller *poller, const struct daemon *daemon)
{
    struct epoll_event events[SOURCES];
    unsigned ready = 0;
    int count;

    /* While a scan is pending, further changes need not wake the agent. */
    if (has(poller->fired, CGROUPS) &&
        !collector_status(daemon->agent.collector).cgroup_scan_pending)
        rearm(poller, CGROUPS);
    if (has(poller->fired, LOCK) && !daemon->lock.ignore_until)
        rearm(poller, LOCK);
    watch_notices(poller, daemon->agent.collector);
    count = epoll_wait(poller->epoll_fd, events, SOURCES, milliseconds_until(next_due(daemon)));
    for (int i = 0; i < count; i++)
        ready |= 1U << events[i].data.u32;
    poller->fired |= ready;
    return ready;
}

/* False at SIGTERM. */
static bool take_signal(struct daemon *daemon)
{
    struct signalfd_siginfo signal;

    if (read(daemon->signal_fd, &signal, sizeof(signal)) <= 0)
        return true;
    if (signal.ssi_signo == SIGTERM)
        return false;
    agent_reload(&daemon->agent);
    return true;
}

static void read_watches(struct daemon *daemon, unsigned ready)
{
    struct collector *collector = daemon->agent.collector;

    if (has(ready, HOTPLUG))
        hotplug_read(&daemon->hotplug_fd, collector, &daemon->agent.daemon_problems);
    if (has(ready, CPU_LIST))
        cpu_list_watch_read(daemon->cpu_list_fd, collector);
    if (has(ready, CGROUPS))
        cgroup_watch_read(&daemon->cgroups, collector);
    if (has(ready, NOTICES) || (has(ready, PMCD) && !hold_is_on(&daemon->agent.hold)))
        collector_poll(collector);
    if (has(ready, LOCK))
        lock_watch_read(&daemon->lock);
}

/* False if pmcd has gone. */
static bool serve_request(struct daemon *daemon)
{
    /* One holder may have followed another since the lock was last tested. */
    if (daemon->lock.paused)
        pause_update(&daemon->agent, daemon->lock.fd);
    return reply_timer_serve_request(&daemon->dispatch) >= 0;
}

void daemon_loop(struct daemon *daemon)
{
    struct poller poller;

    pause_update(&daemon->agent, daemon->lock.paused ? daemon->lock.fd : -1);
    if (!watch_sources(&poller, daemon)) {
        pmNotifyErr(LOG_CRIT, "cannot wait for pmcd's requests: %s", strerror(errno));
        return;
    }
    for (;;) {
        unsigned ready = wait_for_input(&poller, daemon);
        bool pmcd_waits = has(ready, PMCD);

        read_watches(daemon, ready);
        if (has(ready, SIGNALS) && !take_signal(daemon))
            return;
        if ((pmcd_waits && poll_unwatched(daemon)) || is_time_to_work(daemon, pmcd_waits))
            do_what_is_due(daemon);
        if (pmcd_waits && !serve_request(daemon))
            return;
    }
}
