/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/group.h"

#include <assert.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/trace.h"
#include "monitor/kernel.h"

/* On top of two full rotations, for other users' groups and for a busy hypervisor. */
#define STALL_MARGIN_NS (120 * MILLISECOND)

#define TO(state) (1U << GROUP_##state)
#define TO_READ (TO(COUNTING) | TO(MULTIPLEXED) | TO(WAITING) | TO(STARVED))
#define FROM_BASELINE (TO_READ | TO(FAILING) | TO(STOPPED) | TO(LOST))

static const struct {
    const char *name;
    unsigned next;
} states[GROUP_STATES] = {
    [GROUP_STOPPED] = {"stopped", TO(MIGRATED) | TO(STARTING) | TO(LOST)},
    [GROUP_MIGRATED] = {"migrated", TO(STOPPED) | TO(STARTING) | TO(LOST)},
    [GROUP_STARTING] = {"starting", TO_READ | TO(STOPPED) | TO(LOST)},
    [GROUP_COUNTING] = {"counting", FROM_BASELINE},
    [GROUP_MULTIPLEXED] = {"multiplexed", FROM_BASELINE},
    [GROUP_WAITING] = {"waiting", FROM_BASELINE},
    [GROUP_STARVED] = {"starved", FROM_BASELINE},
    [GROUP_FAILING] = {"failing", FROM_BASELINE},
    [GROUP_LOST] = {"lost", 0},
};

static const char *first_name(const struct group *group)
{
    for (size_t i = 0; i < group->size; i++)
        if (group->members[i].counter)
            return group->members[i].counter->details->name;
    return "unused";
}

void group_set_state(struct group *group, enum group_state state)
{
    if (state == group->state)
        return;
    trace(TRACE_GROUPS, "%s on cpu%d, fd %d (%s, %zu in all): %s -> %s", group->pmu->name,
          group->event_cpu.cpu, group->members[0].fd, first_name(group), group->size,
          states[group->state].name, states[state].name);
    assert(states[group->state].next & 1U << state);
    group->state = state;
}

void group_apply_plan(struct group *group, const struct planned_group *planned)
{
    group->pmu = planned->layout->members.at[0]->pmu;
    group->event_cpu = planned->event_cpu;
    group->target = planned->target->kind;
    group->splittable = planned->layout->splittable;
    group->runs_in_pause = group_layout_runs_in_pause(planned->layout);
    group->time_stops_in_guests = planned->layout->members.at[0]->time_stops_in_guests;
    group->counters = group_layout_counters(planned->layout);
    group->duty_cycle = planned->duty_cycle;
    group->rotation = (struct rotation){
        STALL_MARGIN_NS + 2 * MILLISECOND * planned->competing_groups * group->pmu->rotation_ms,
        planned->competing_groups};
}

static void invalidate(struct group *group, int error)
{
    group->error = error;
    for (size_t i = 0; i < group->size; i++)
        if (group->members[i].counter)
            group->members[i].counter->state = TOTAL_UNREAD;
}

void group_fail(struct group *group, int error)
{
    assert(error && group_is_enabled(group));
    if (group_has_baseline(group))
        group_set_state(group, GROUP_FAILING);
    invalidate(group, error);
}

void group_lose(struct group *group, int error)
{
    group_set_state(group, GROUP_LOST);
    if (error)
        invalidate(group, error);
}

void group_note_hotplug(struct group *group)
{
    if (group->state == GROUP_STOPPED)
        group_set_state(group, GROUP_MIGRATED);
}

static void release_member(struct group *group, struct group_member *member)
{
    assert(member->counter->group == group && group->users);
    /* What it has counted since the last good read can no longer be had. */
    if (group->error && group_is_enabled(group) && !target_rules(group->target)->intermittent)
        counter_miss(member->counter, clock_now() - group->advanced_at + member->backwards_ns);
    member->counter->group = NULL;
    member->counter = NULL;
    group->users--;
}

void group_release(struct group *group, struct counter *counter)
{
    for (size_t i = 0; i < group->size; i++)
        if (group->members[i].counter == counter)
            release_member(group, &group->members[i]);
}

void group_release_all(struct group *group)
{
    for (size_t i = 0; i < group->size; i++)
        if (group->members[i].counter)
            release_member(group, &group->members[i]);
}

void group_close(struct group *group)
{
    trace(TRACE_GROUPS, "%s on cpu%d, fd %d: closed", group->pmu->name, group->event_cpu.cpu,
          group->members[0].fd);
    /*
     * Some kernels, such as 6.12.23 to 6.12.92, go on using a cgroup after it is freed if one of
     * its events was closed while enabled. A sibling stays enabled when its leader is disabled.
     */
    if (group->target == TARGET_CGROUP)
        for (size_t i = 0; i < group_events(group); i++)
            kernel_enable(group_event_fd(group, i), false);
    /* The leader goes last, or its siblings would start counting on their own. */
    for (size_t i = group_events(group); i-- > 0;)
        kernel_close(group_event_fd(group, i));
    free(group->stopwatch);
    free(group);
}
