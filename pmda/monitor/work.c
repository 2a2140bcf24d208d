/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Carries out the difference: opens, hands over, stops, starts and closes groups. */
#include "monitor/monitor.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/clock.h"
#include "monitor/enable.h"
#include "monitor/handover.h"
#include "monitor/kernel.h"
#include "monitor/reading.h"

static void tell_source(struct monitor *monitor, const struct group *group)
{
    if (monitor->source->update_cpu)
        monitor->source->update_cpu(monitor, group->event_cpu.cpu);
}

static void close_group(struct monitor *monitor, struct group *group)
{
    tell_source(monitor, group);
    monitor->descriptors -= group_events(group);
    monitor->revision++;
    group_close(group);
}

static bool is_finished(const struct group *group)
{
    return !group->users || group->state == GROUP_LOST;
}

static bool is_out_of_step(const struct monitor *monitor, const struct group *group)
{
    if (!monitor_wants_running(monitor, group))
        return group->state != GROUP_STOPPED;
    return !group_is_enabled(group) || group->is_frozen != monitor_wants_frozen(monitor, group);
}

static void note_started(struct monitor *monitor, const struct group *group)
{
    uint64_t interval = group->pmu->read_interval_s * SECOND;

    if (interval && !monitor->paused)
        monitor->periodic_read_at = MIN(monitor->periodic_read_at, clock_now() + interval);
    monitor_note_state(monitor, group);
    tell_source(monitor, group);
}

/* Starts or stops the group, as the monitor is paused or not. Returns false if it closed it. */
static bool update_group(struct monitor *monitor, struct group *group)
{
    if (!is_finished(group)) {
        if (!monitor_wants_frozen(monitor, group))
            group_freeze(group, false);
        if (!monitor_wants_running(monitor, group))
            group_stop(group);
        else if (!group_is_enabled(group) && !is_finished(group))
            group_start(group);
        if (monitor_wants_frozen(monitor, group))
            group_freeze(group, true);
        note_started(monitor, group);
    }
    if (!is_finished(group))
        return true;
    group_release_all(group);
    close_group(monitor, group);
    return false;
}

/* Returns false if the deadline came first. */
static bool update_groups(struct monitor *monitor, uint64_t deadline)
{
    size_t kept = 0;
    bool late = false;

    list_each (each, &monitor->groups) {
        struct group *group = *each;
        bool due = is_finished(group) || is_out_of_step(monitor, group);

        late = late || (due && clock_now() >= deadline);
        if (!due || late || update_group(monitor, group))
            monitor->groups.at[kept++] = group;
    }
    monitor->groups.count = kept;
    monitor->needs_update = late;
    return !late;
}

static void refuse(struct monitor *monitor, struct counter *counter, int cpu, int error)
{
    /* The counter goes on in the group that the new one was to replace, until a repair. */
    if (counter->group && counter->group->state != GROUP_LOST &&
        counter->group->event_cpu.cpu == cpu) {
        monitor->needs_repair = true;
        return;
    }
    counter->details->error = error;
    counter->details->last_read_at = 0;
    counter->details->retry_serial = monitor->retry_serial;
    monitor->needs_repair |= open_error_is_transient(error);
    monitor->revision++;
    if (counter->group) {
        group_read(counter->group, clock_now());
        group_release(counter->group, counter);
        monitor->needs_update = true;
    }
    counter->state = TOTAL_UNREAD;
}

static void take_over(struct monitor *monitor, struct group *group)
{
    handover_start(monitor, group);
    group->users = group->size;
    monitor_add_group(monitor, group);
    note_started(monitor, group);
    monitor->revision++;
}

/* Returns false if it closed the group, whose counts could not be trusted without one. */
static bool add_stopwatch(struct monitor *monitor, struct group *group,
                          const struct planned_group *planned)
{
    int error = stopwatch_open(&group->stopwatch, planned, group->members[0].fd);

    if (!error)
        return true;
    for (size_t i = 0; i < group->size; i++)
        refuse(monitor, group->members[i].counter, planned->event_cpu.cpu, -error);
    group_close(group);
    return false;
}

/* Opens one group from the members that are left, and leaves those that would not join it. */
static void open_group(struct monitor *monitor, const struct pending_open *pending, size_t *left,
                       size_t *count)
{
    const struct planned_group *planned = pending->planned;
    const member_list *members = &planned->layout->members;
    struct group *group =
        memory_checked(calloc(1, sizeof(*group) + *count * sizeof(*group->members)));
    size_t kept = 0;

    for (size_t n = 0; n < *count; n++) {
        const struct member *member = members->at[left[n]];
        int fd = kernel_open(
            &(struct open_request){.encoding = &member->key.encoding,
                                   .cpu = planned->event_cpu.cpu,
                                   .leader = group->size ? group->members[0].fd : NO_LEADER,
                                   .target = planned->target});

        if (fd >= 0)
            group->members[group->size++] =
                (struct group_member){.counter = pending->counters[left[n]], .fd = fd};
        else if (group->size && !member->explicit_group && !member->leader)
            left[kept++] = left[n];
        else
            refuse(monitor, pending->counters[left[n]], planned->event_cpu.cpu,
                   member->leader && !group->size ? EAGAIN : -fd);
    }
    *count = kept;
    if (!group->size) {
        free(group);
        return;
    }
    group->layout_id = pending->layout_id;
    group->statistics = &monitor->statistics;
    group_apply_plan(group, planned);
    if (group_layout_has_stopwatch(planned->layout, group->target) &&
        !add_stopwatch(monitor, group, planned))
        return;
    monitor->descriptors += group_events(group);
    take_over(monitor, group);
}

/* With too few descriptors for the old and the new at once, the old go first. */
static void make_room(struct monitor *monitor, uint64_t deadline)
{
    for (size_t n = monitor->next_pending; n < monitor->pending.count; n++) {
        const struct pending_open *pending = &monitor->pending.at[n];

        for (size_t i = 0; i < pending->planned->layout->members.count; i++) {
            struct group *old = pending->counters[i]->group;

            if (old && clock_now() < deadline)
                handover_stop(old);
            if (old)
                group_release_all(old);
        }
    }
}

static bool lacks_room(const struct monitor *monitor, const struct pending_open *pending)
{
    const struct planned_group *planned = pending->planned;

    return monitor->descriptors + group_layout_descriptors(planned->layout, planned->target->kind) >
           monitor->max_descriptors;
}

static bool open_pending(struct monitor *monitor, const struct pending_open *pending,
                         uint64_t deadline)
{
    const member_list *members = &pending->planned->layout->members;
    size_t left[GROUP_MAX], count = 0;

    if (lacks_room(monitor, pending) && !update_groups(monitor, deadline))
        return false;
    if (lacks_room(monitor, pending)) {
        make_room(monitor, deadline);
        if (!update_groups(monitor, deadline))
            return false;
    }
    /* A dead member is tried again and again, which must not disturb those that have left it. */
    for (size_t i = 0; i < members->count; i++)
        if (!pmu_has(members->at[0]->pmu, PMU_MEMBER_FAILS_GROUP) ||
            !counter_is_in_place(pending->counters[i], pending->layout_id))
            left[count++] = i;
    while (count)
        open_group(monitor, pending, left, &count);
    return true;
}

bool monitor_work(struct monitor *monitor, uint64_t deadline)
{
    if (monitor->needs_update && !update_groups(monitor, deadline))
        return false;
    for (; monitor->next_pending < monitor->pending.count; monitor->next_pending++)
        if (clock_now() >= deadline ||
            !open_pending(monitor, &monitor->pending.at[monitor->next_pending], deadline))
            return false;
    return !monitor->needs_update || update_groups(monitor, deadline);
}
