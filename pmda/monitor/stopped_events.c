/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/stopped_events.h"

/* A counter that has not been read lately may have advanced since. */
static bool stands_still(const struct counter *counter, uint64_t now)
{
    const struct group *group = counter->group;

    if (!group || group->error || now > group->advanced_at + STOPPED_NS)
        return false;
    for (size_t i = 0; i < group->size; i++)
        if (group->members[i].counter == counter)
            return group->members[i].still_ns >= STOPPED_NS;
    return false;
}

static bool has_stopped(const struct watched_event *event, uint64_t now)
{
    list_each (counter, &event->counters)
        if (!stands_still(*counter, now))
            return false;
    return true;
}

static void withdraw(struct monitor *monitor, struct evidence *evidence)
{
    *evidence = (struct evidence){.has_stopped = true};
    list_each (counter, &monitor->counters)
        if ((*counter)->details->evidence == evidence)
            (*counter)->needs_evidence = true;
}

void stopped_events_find(struct monitor *monitor, uint64_t now)
{
    list_each (event, &monitor->watched_events)
        if ((*event)->evidence->has_advanced && has_stopped(*event, now))
            withdraw(monitor, (*event)->evidence);
}
