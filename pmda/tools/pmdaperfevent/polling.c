/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/polling.h"

#include "common/clock.h"
#include "tools/pmdaperfevent/hotplug.h"

/* One pminfo can make thousands of requests. */
#define SHORTEST_GAP_NS (100 * MILLISECOND)

bool poll_unwatched(struct daemon *daemon)
{
    struct collector *collector = daemon->agent.collector;
    bool polls_cpus = daemon->hotplug_fd < 0;
    bool polls_cgroups = daemon->cgroups.last_scan.is_incomplete;

    if (!polls_cpus && !polls_cgroups && !daemon->lock.is_unwatched)
        return false;
    if (polls_cpus)
        hotplug_poll(collector);
    if (polls_cgroups)
        collector_cgroups_changed(collector);
    if (daemon->lock.is_unwatched)
        daemon->lock.check_at = LOCK_CHECK_NOW;
    if (clock_now() < daemon->polled_at + SHORTEST_GAP_NS)
        return false;
    daemon->polled_at = clock_now();
    return true;
}
