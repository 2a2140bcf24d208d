/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/loop.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "common/clock.h"
#include "tools/pmdaperfevent/cpu_list_watch.h"
#include "tools/pmdaperfevent/hotplug.h"

#define YIELD_NS (100 * MILLISECOND)

enum {
    PMCD,
    SIGNALS,
    HOTPLUG,
    CPU_LIST,
    CGROUPS,
    LOCK,
    SOURCES
};

static uint64_t next_due(const struct daemon *daemon)
{
    const struct lock_watch *lock = &daemon->lock;

    return MIN(collector_due(daemon->agent.collector),
               MIN(lock->check_at ?: NEVER, lock->ignore_until ?: NEVER));
}

static void do_what_is_due(struct daemon *daemon)
{
    struct collector *collector = daemon->agent.collector;
    struct lock_watch *lock = &daemon->lock;

    if (lock_watch_check(lock))
        agent_pause(&daemon->agent, lock->paused);
    collector_step(collector);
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

static void wait_for_input(struct daemon *daemon, struct pollfd *sources, uint64_t until)
{
    const int fds[SOURCES] = {
        [PMCD] = __pmdaInFd(&daemon->dispatch),
        [SIGNALS] = daemon->signal_fd,
        [HOTPLUG] = daemon->hotplug_fd,
        [CPU_LIST] = daemon->cpu_list_fd,
        /* While a scan is pending, further changes need not wake the agent. */
        [CGROUPS] =
            collector_status(daemon->agent.collector).cgroup_scan_pending ? -1 : daemon->cgroups.fd,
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
    struct collector *collector = daemon->agent.collector;
    struct pollfd sources[SOURCES];
    struct signalfd_siginfo signal;

    agent_sync(&daemon->agent);
    for (;;) {
        wait_for_input(daemon, sources, next_due(daemon));
        if (sources[HOTPLUG].revents)
            hotplug_read(daemon->hotplug_fd, collector);
        if (sources[CPU_LIST].revents)
            cpu_list_watch_read(daemon->cpu_list_fd, collector);
        if (sources[CGROUPS].revents)
            cgroup_watch_read(&daemon->cgroups, collector);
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
