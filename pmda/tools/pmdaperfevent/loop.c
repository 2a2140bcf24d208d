#include "tools/pmdaperfevent/loop.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/signalfd.h>

#include "common/clock.h"
#include "tools/pmdaperfevent/hotplug.h"

enum {
    PMCD,
    SIGNALS,
    HOTPLUG,
    TREE,
    LOCK,
    SOURCES
};

/* Returns when there is more to do. */
static uint64_t do_what_is_due(struct daemon *daemon)
{
    struct collector *collector = &daemon->agent.collector;
    struct lockwatch *lock = &daemon->lock;
    uint64_t next;

    if (lockwatch_check(lock))
        agent_pause(&daemon->agent, lock->paused);
    next = collector_step(collector);
    if (lock->paused && !collector->monitor.untidy)
        lockwatch_confirm_pause(lock);
    agent_sync(&daemon->agent);
    if (lock->deaf_until && clock_now() >= lock->deaf_until)
        lock->deaf_until = 0;
    return MIN(next, MIN(lock->check_at ?: NEVER, lock->deaf_until ?: NEVER));
}

static void wait_for_news(struct daemon *daemon, struct pollfd *sources, uint64_t until)
{
    const int fds[SOURCES] = {
        [PMCD] = __pmdaInFd(&daemon->dispatch),
        [SIGNALS] = daemon->signal_fd,
        [HOTPLUG] = daemon->hotplug_fd,
        /* While a scan is waiting, more of the same news would only wake us for nothing. */
        [TREE] = daemon->agent.collector.cgroups_changed ? -1 : daemon->tree.fd,
        [LOCK] = daemon->lock.deaf_until ? -1 : daemon->lock.notify_fd,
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

    for (;;) {
        wait_for_news(daemon, sources, do_what_is_due(daemon));
        if (sources[HOTPLUG].revents)
            hotplug_hear(daemon->hotplug_fd, collector);
        if (sources[TREE].revents)
            treewatch_hear(&daemon->tree, collector);
        if (sources[LOCK].revents)
            lockwatch_hear(&daemon->lock);
        if (sources[SIGNALS].revents && read(daemon->signal_fd, &signal, sizeof(signal)) > 0)
            agent_reload(&daemon->agent);
        if (sources[PMCD].revents && __pmdaMainPDU(&daemon->dispatch) < 0)
            return;
    }
}
