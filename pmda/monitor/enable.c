/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/enable.h"

#include "common/clock.h"
#include "monitor/kernel.h"
#include "monitor/reading.h"

void group_start(struct group *group)
{
    int error = kernel_enable(group->members[0].fd, true);

    /* hv_24x7 counts from the open and through a pause, so every start takes its own baseline. */
    group_set_state(group, GROUP_STARTING);
    group->stalled_ns = 0;
    group->advanced_at = clock_now();
    for (size_t i = 0; i < group->size; i++)
        group->members[i].last_rate = 0;
    if (error)
        group_lose(group, -error);
    else
        group_read(group, clock_now());
}

void group_stop(struct group *group)
{
    int error;

    group_flush(group);
    if ((error = kernel_enable(group->members[0].fd, false)))
        group_lose(group, -error);
    else if (group->state != GROUP_LOST)
        group_set_state(group, GROUP_STOPPED);
}

void group_freeze(struct group *group, bool is_frozen)
{
    if (is_frozen)
        group_flush(group);
    else if (group->is_frozen && group_is_enabled(group))
        group_discard_counts(group);
    group->is_frozen = is_frozen;
}
