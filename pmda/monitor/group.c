/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/group.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "monitor/kernel.h"

/* Longer than a tick of the coarsest clock that the kernel may time events with. */
#define FROZEN_NS (50 * MILLISECOND)

/* On top of two full rotations, for other users' groups and for a busy hypervisor. */
#define PATIENCE_NS (120 * MILLISECOND)

/* A count that has stayed down for this long was reset, and is taken as a new baseline. */
#define RESET_NS (60 * SECOND)

enum {
    FASTEST_COUNTS_PER_NS = 64
};

typedef uint64_t reading[READ_COUNTS + GROUP_MAX];

void group_fail(struct group *group, int error)
{
    group->error = error;
    for (size_t i = 0; i < group->size; i++)
        if (group->slots[i].counter)
            group->slots[i].counter->valid = false;
}

/*
 * hv_gpci passes off a failed call as a raw 0. In a read that shows as a fall, which the next good
 * one makes up for. In a baseline it shows later, as a leap by all that was ever counted.
 */
static bool is_credible(struct group *group, struct slot *slot, uint64_t increase,
                        uint64_t enabled_ns)
{
    if (increase <= INT64_MAX) {
        slot->fallen_ns = 0;
        if (!slot->unproven || !group->based || !increase)
            return true;
        slot->unproven = false;
        if (increase / FASTEST_COUNTS_PER_NS <= enabled_ns)
            return true;
        slot->count += increase;
    } else if ((slot->fallen_ns += enabled_ns + 1) > RESET_NS) {
        slot->count += increase;
        slot->unproven = true;
    }
    slot->counter->valid = false;
    slot->counter->misread = true;
    group->statistics->errors++;
    return false;
}

static void credit(struct group *group, const uint64_t *words, size_t members)
{
    uint64_t enabled = words[READ_ENABLED] - group->enabled_ns;
    uint64_t running = group->based ? words[READ_RUNNING] - group->running_ns : 0;
    /* The start's own read failed, so the time since then is missed like any other. */
    bool late_baseline = !group->based && enabled > group->patience_ns;
    /* A cgroup may never run here again to make up for the stall that got its old group split. */
    bool forgive = group->per_cgroup && group->based && !enabled && !group_is_starved(group);

    if (!group->based && !late_baseline)
        enabled = 0;
    for (size_t i = 0; i < members; i++) {
        struct slot *slot = &group->slots[i];
        uint64_t increase = words[READ_COUNTS + i] - slot->count;

        if (!slot->counter || ((increase > INT64_MAX || slot->unproven || slot->fallen_ns) &&
                               !is_credible(group, slot, increase, enabled)))
            continue;
        if (late_baseline)
            slot->counter->misread = true;
        if (forgive && slot->counter->owed_ns > group->patience_ns)
            slot->counter->owed_ns = 0;
        slot->count += increase;
        counter_add(slot->counter, group->based ? increase : 0, enabled, running,
                    group->patience_ns);
    }
    if (enabled)
        group->multiplexed = running < enabled;
    /* Time that went missing beyond its turn may be the start of a stall. */
    if (group->splittable && enabled > group->patience_ns + running * group->rotation_length)
        group->watched = true;
    group->enabled_ns = words[READ_ENABLED];
    group->running_ns = words[READ_RUNNING];
    group->based = true;
}

/* Hotplug leaves each member on its own, still holding what it counted until then. */
static void salvage(struct group *group, uint64_t *words)
{
    size_t members = 1;

    while (members < group->size &&
           kernel_read(group->slots[members].fd, &words[READ_COUNTS + members], 1) == 1)
        members++;
    if (group->based)
        credit(group, words, members);
}

static bool times_fell(const struct group *group, const uint64_t *words)
{
    return words[READ_ENABLED] < group->seen_enabled_ns ||
           words[READ_RUNNING] < group->seen_running_ns;
}

static bool has_frozen(struct group *group, const uint64_t *words, uint64_t now)
{
    /* A cgroup's time stands still whenever it is off the CPU. */
    if (words[READ_ENABLED] > group->seen_enabled_ns || group->per_cgroup || !group->based)
        group->advanced_at = now;
    return now > group->advanced_at + FROZEN_NS;
}

static bool take_reading(struct group *group, uint64_t *words, uint64_t now)
{
    size_t expected = READ_COUNTS + group->size;
    long got = kernel_read(group->slots[0].fd, words, expected);
    bool whole = got == (long)expected && words[READ_MEMBERS] == group->size;

    group->statistics->reads++;
    if (!whole || times_fell(group, words) || has_frozen(group, words, now)) {
        group->statistics->errors++;
        if (!whole && got == READ_COUNTS + 1 && !times_fell(group, words))
            salvage(group, words);
        /* A driver's error may pass. Anything else is only mended by opening again. */
        group->lost = got >= 0;
        group_fail(group, got < 0 ? (int)-got : ENODEV);
        return false;
    }
    if (words[READ_RUNNING] > group->seen_running_ns) {
        group->stalled_ns = 0;
        group->watched = false;
    } else {
        group->stalled_ns += words[READ_ENABLED] - group->seen_enabled_ns;
    }
    group->seen_enabled_ns = words[READ_ENABLED];
    group->seen_running_ns = words[READ_RUNNING];
    group->error = 0;
    return true;
}

void group_read(struct group *group, uint64_t now)
{
    reading words;

    if (group->running && !group->lost && take_reading(group, words, now))
        credit(group, words, group->size);
}

void group_look(struct group *group, uint64_t now)
{
    reading words;

    if (group->running && !group->lost)
        take_reading(group, words, now);
}

void group_follow(struct group *group, const struct planned_group *planned)
{
    group->pmu = planned->layout->members.at[0]->pmu;
    group->event_cpu = planned->event_cpu;
    group->per_cgroup = planned->cgroup != NULL;
    group->splittable = planned->layout->splittable;
    group->counters = group_layout_counters(planned->layout);
    group->rotation_length = planned->rotation_length;
    group->patience_ns =
        PATIENCE_NS + 2 * MILLISECOND * planned->competing_groups * group->pmu->rotation_ms;
}

static void lose(struct group *group, int error)
{
    group->lost = true;
    group_fail(group, error);
}

void group_start(struct group *group)
{
    int error = kernel_switch(group->slots[0].fd, true);

    group->running = true;
    group->stalled_ns = 0;
    /* hv_24x7 counts from the open and through a pause, so every start takes its own baseline. */
    group->based = false;
    for (size_t i = 0; i < group->size; i++)
        group->slots[i].unproven = strcmp(group->pmu->name, "hv_gpci") == 0;
    group->watched = group->counters && !group->per_cgroup;
    if (error)
        lose(group, -error);
    else
        group_read(group, clock_now());
}

void group_stop(struct group *group)
{
    int error;

    if (group->based)
        group_read(group, clock_now());
    if ((error = kernel_switch(group->slots[0].fd, false)))
        lose(group, -error);
    group->running = group->based = group->watched = false;
}

static void release_slot(struct group *group, struct slot *slot)
{
    slot->counter->group = NULL;
    slot->counter = NULL;
    group->users--;
}

void group_release(struct group *group, struct counter *counter)
{
    for (size_t i = 0; i < group->size; i++)
        if (group->slots[i].counter == counter)
            release_slot(group, &group->slots[i]);
}

void group_abandon(struct group *group)
{
    for (size_t i = 0; i < group->size; i++)
        if (group->slots[i].counter)
            release_slot(group, &group->slots[i]);
}

void group_close(struct group *group)
{
    /* The leader goes last, or its siblings would start counting on their own. */
    for (size_t i = group->size; i-- > 0;)
        kernel_close(group->slots[i].fd);
    free(group);
}
