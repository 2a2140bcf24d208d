/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/polling.h"

#include "common/clock.h"
#include "tools/pmdaperfevent/hotplug.h"

/* One pminfo can make thousands of requests. */
#define SHORTEST_GAP_NS (100 * MILLISECOND)

bool poll_unwatched(struct daemon *daemon)
{
    struct collector *collector = daemon->agent.collector;
    bool cpus = daemon->hotplug_fd < 0, cgroups = daemon->cgroups.last_scan.is_incomplete;

    if (!cpus && !cgroups && !daemon->lock.is_unwatched)
        return false;
    if (cpus)
        hotplug_poll(collector);
    if (cgroups)
        collector_cgroups_changed(collector);
    if (daemon->lock.is_unwatched)
        daemon->lock.check_at = 1;
    if (clock_now() < daemon->polled_at + SHORTEST_GAP_NS)
        return false;
    daemon->polled_at = clock_now();
    return true;
}
