/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/loop.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "common/clock.h"
#include "tools/pmdaperfevent/hotplug.h"

#define YIELD_NS (100 * MILLISECOND)

enum {
    PMCD,
    SIGNALS,
    HOTPLUG,
    TREE,
    LOCK,
    SOURCES
};

static uint64_t next_due(const struct daemon *daemon)
{
    const struct lock_watch *lock = &daemon->lock;

    return MIN(collector_due(&daemon->agent.collector),
               MIN(lock->check_at ?: NEVER, lock->ignore_until ?: NEVER));
}

static void do_what_is_due(struct daemon *daemon)
{
    struct collector *collector = &daemon->agent.collector;
    struct lock_watch *lock = &daemon->lock;

    if (lock_watch_check(lock))
        agent_pause(&daemon->agent, lock->paused);
    collector_step(collector);
    if (lock->paused && !collector->monitor.untidy)
        lock_watch_confirm_pause(lock);
    agent_sync(&daemon->agent);
    if (clock_now() >= lock->ignore_until)
        lock->ignore_until = 0;
}

/* One request can be several messages, so they go before a step, which may be slow; but not for
 * ever. */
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

static void wait_for_news(struct daemon *daemon, struct pollfd *sources, uint64_t until)
{
    const int fds[SOURCES] = {
        [PMCD] = __pmdaInFd(&daemon->dispatch),
        [SIGNALS] = daemon->signal_fd,
        [HOTPLUG] = daemon->hotplug_fd,
        /* While a scan is waiting, more of the same news would only wake us for nothing. */
        [TREE] = daemon->agent.collector.cgroups_changed ? -1 : daemon->tree.fd,
        [LOCK] = daemon->lock.ignore_until ? -1 : daemon->lock.notify_fd,
    };
    struct timespec timeout = {0};

    for (int i = 0; i < SOURCES; i++)
        sources[i] = (struct pollfd){.fd = fds[i], .events = POLLIN};
    if (until != NEVER) {
        uint64_t now = clock_now();

        timeout = clock_timespec(until - MIN(until, now));
    }
    ppoll(sources, SOURCES, until == NEVER ? NULL : &timeout, NULL);
}

void daemon_loop(struct daemon *daemon)
{
    struct collector *collector = &daemon->agent.collector;
    struct pollfd sources[SOURCES];
    struct signalfd_siginfo signal;

    agent_sync(&daemon->agent);
    for (;;) {
        wait_for_news(daemon, sources, next_due(daemon));
        if (sources[HOTPLUG].revents)
            hotplug_read(daemon->hotplug_fd, collector);
        if (sources[TREE].revents)
            treewatch_hear(&daemon->tree, collector);
        if (sources[LOCK].revents)
            lock_watch_read(&daemon->lock);
        if (sources[SIGNALS].revents && read(daemon->signal_fd, &signal, sizeof(signal)) > 0)
            agent_reload(&daemon->agent);
        if (is_time_to_work(daemon, sources[PMCD].revents))
            do_what_is_due(daemon);
        if (sources[PMCD].revents && __pmdaMainPDU(&daemon->dispatch) < 0)
            return;
    }
}
