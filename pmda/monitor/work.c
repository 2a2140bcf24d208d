/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries out the difference: opens, hands over, stops, starts and closes groups. */
#include "monitor/monitor.h"

#include <errno.h>
#include <stdlib.h>

#include "common/clock.h"
#include "monitor/kernel.h"

static void close_group(struct monitor *monitor, struct group *group)
{
    monitor->descriptors -= group->size;
    monitor->revision++;
    group_close(group);
}

/* Returns false if the deadline came first. */
static bool tidy(struct monitor *monitor, uint64_t deadline)
{
    size_t kept = 0;
    bool late = false;

    list_each (each, &monitor->groups) {
        struct group *group = *each;
        bool spent = !group->users || group->lost;

        if ((spent || group->running == monitor->paused || group->migrated) &&
            !(late = late || clock_now() >= deadline)) {
            if (!spent) {
                group->migrated = false;
                (monitor->paused ? group_stop : group_start)(group);
                monitor_note(monitor, group);
            }
            if (spent || group->lost) {
                group_abandon(group);
                close_group(monitor, group);
                continue;
            }
        }
        monitor->groups.at[kept++] = group;
    }
    monitor->groups.count = kept;
    monitor->untidy = late;
    return !late;
}

static void refuse(struct monitor *monitor, struct counter *counter, int cpu, int error)
{
    /* It counts well enough in the group that this one was to replace, until a repair. */
    if (counter->group && !counter->group->lost && counter->group->event_cpu.cpu == cpu) {
        monitor->ailing = true;
        return;
    }
    counter->error = error;
    counter->error_serial = monitor->error_serial;
    monitor->ailing |= open_error_is_transient(error);
    monitor->revision++;
    if (counter->group) {
        group_read(counter->group, clock_now());
        group_release(counter->group, counter);
        monitor->untidy = true;
    }
    counter->valid = false;
}

/*
 * The old groups count until the moment when the new one starts. Where they hold counters they
 * stop whole, or the two would take turns.
 */
static void take_over(struct monitor *monitor, struct group *group)
{
    for (size_t i = 0; i < group->size; i++)
        monitor_want(monitor, group->slots[i].counter->group);
    list_each (old, &monitor->batch) {
        if ((*old)->counters) {
            group_stop(*old);
            group_abandon(*old);
        } else if ((*old)->based) {
            group_read(*old, clock_now());
        }
        monitor->untidy = true;
    }
    monitor->batch.count = 0;
    monitor->batch_serial++;
    if (!monitor->paused)
        group_start(group);
    for (size_t i = 0; i < group->size; i++) {
        struct counter *counter = group->slots[i].counter;

        if (counter->group)
            group_release(counter->group, counter);
        counter->group = group;
        counter->error = 0;
    }
    group->users = group->size;
    monitor_enlist(monitor, group);
    monitor_note(monitor, group);
    monitor->revision++;
}

/* Opens one group from the members that are left, and leaves those that would not join it. */
static void open_group(struct monitor *monitor, const struct order *order, size_t *left,
                       size_t *count)
{
    const struct planned_group *planned = order->planned;
    const member_list *members = &planned->layout->members;
    struct group *group =
        memory_checked(calloc(1, sizeof(*group) + *count * sizeof(*group->slots)));
    size_t kept = 0;

    for (size_t n = 0; n < *count; n++) {
        const struct member *member = members->at[left[n]];
        int fd = kernel_open(
            &(struct open_request){.encoding = &member->key.encoding,
                                   .cpu = planned->event_cpu.cpu,
                                   .leader = group->size ? group->slots[0].fd : NO_LEADER,
                                   .cgroup = planned->cgroup ? planned->cgroup->path : NULL});

        if (fd >= 0)
            group->slots[group->size++] =
                (struct slot){.counter = order->counters[left[n]], .fd = fd};
        else if (group->size && !member->explicit_group && !member->leader)
            left[kept++] = left[n];
        else
            refuse(monitor, order->counters[left[n]], planned->event_cpu.cpu,
                   member->leader && !group->size ? EAGAIN : -fd);
    }
    *count = kept;
    if (!group->size) {
        free(group);
        return;
    }
    monitor->descriptors += group->size;
    group->order = order->id;
    group->statistics = &monitor->statistics;
    group_follow(group, planned);
    take_over(monitor, group);
}

/* With too few descriptors for the old and the new at once, the old go first. */
static void make_room(struct monitor *monitor, uint64_t deadline)
{
    for (size_t n = monitor->next_order; n < monitor->orders.count; n++) {
        const struct order *order = &monitor->orders.at[n];

        for (size_t i = 0; i < order->planned->layout->members.count; i++) {
            struct group *old = order->counters[i]->group;

            if (old && clock_now() < deadline)
                group_stop(old);
            if (old)
                group_abandon(old);
        }
    }
}

static bool lacks_room(const struct monitor *monitor, const struct order *order)
{
    return monitor->descriptors + order->planned->layout->members.count > monitor->max_descriptors;
}

static bool fulfil(struct monitor *monitor, const struct order *order, uint64_t deadline)
{
    size_t left[GROUP_MAX], count = order->planned->layout->members.count;

    if (lacks_room(monitor, order) && !tidy(monitor, deadline))
        return false;
    if (lacks_room(monitor, order)) {
        make_room(monitor, deadline);
        if (!tidy(monitor, deadline))
            return false;
    }
    for (size_t i = 0; i < count; i++)
        left[i] = i;
    while (count)
        open_group(monitor, order, left, &count);
    return true;
}

bool monitor_work(struct monitor *monitor, uint64_t deadline)
{
    if (monitor->untidy && !tidy(monitor, deadline))
        return false;
    for (; monitor->next_order < monitor->orders.count; monitor->next_order++)
        if (clock_now() >= deadline ||
            !fulfil(monitor, &monitor->orders.at[monitor->next_order], deadline))
            return false;
    return !monitor->untidy || tidy(monitor, deadline);
}

bool monitor_is_busy(const struct monitor *monitor)
{
    return monitor->untidy || monitor->next_order < monitor->orders.count;
}
