/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Handing out a limited set of counters, and counting on them. */
#include "lab.h"

struct seating {
    struct perf_event *holders[COUNTERS_MAX];
    u64 tried;
};

/* Finds the event a counter, moving others along if that frees one. */
static bool seat(struct seating *seating, struct perf_event *event)
{
    for (int counter = 0; counter < COUNTERS_MAX; counter++) {
        if (!(event_counters(event) & ~seating->tried & BIT_ULL(counter)))
            continue;
        seating->tried |= BIT_ULL(counter);
        if (!seating->holders[counter] || seat(seating, seating->holders[counter])) {
            seating->holders[counter] = event;
            return true;
        }
    }
    return false;
}

static bool admit(struct seating *seating, struct perf_event *event)
{
    seating->tried = 0;
    return !event_counters(event) || seat(seating, event);
}

/* As on x86: tried on an empty PMU, with the leader and without disabled siblings. */
bool counters_fit_group(struct perf_event *event)
{
    struct perf_event *leader = event->group_leader, *sibling;
    struct seating seating = {};

    if (leader == event)
        return true;
    if (leader->pmu == event->pmu)
        admit(&seating, leader);
    list_for_each_entry (sibling, &leader->sibling_list, sibling_list) {
        if (sibling->pmu == event->pmu && sibling->state > PERF_EVENT_STATE_OFF &&
            !admit(&seating, sibling))
            return false;
    }
    return admit(&seating, event);
}

/*
 * The time that read() will report as running. A clock of our own would also count the moments in
 * which the host has taken the virtual CPU away between the kernel's timestamp and ours.
 */
static u64 time_running(const struct perf_event *event)
{
    u64 now = event->cgrp ? per_cpu_ptr(event->cgrp->info, event->cpu)->time : event->ctx->time;

    return event->total_time_running + now - event->tstamp;
}

static void counter_read(struct perf_event *event)
{
    rate_advance(event, rate_count(event, time_running(event)));
}

static int counter_add(struct perf_event *event, int flags)
{
    struct unit *unit = unit_of(event->pmu);
    struct bank *bank = this_cpu_ptr(unit->banks);
    struct seating seating = {};

    /* A task's event follows the task to the other kind of core. */
    if (event->cpu < 0 && !cpumask_test_cpu(smp_processor_id(), &unit->cpus))
        return -EAGAIN;
    if (event_counters(event)) {
        for (int i = 0; i < bank->used; i++)
            admit(&seating, bank->events[i]);
        if (!admit(&seating, event))
            return -EAGAIN;
        bank->events[bank->used++] = event;
    }
    tally_add(TALLY_HELD, smp_processor_id(), 1);
    return 0;
}

static void counter_del(struct perf_event *event, int flags)
{
    struct bank *bank = this_cpu_ptr(unit_of(event->pmu)->banks);

    counter_read(event);
    for (int i = 0; i < bank->used; i++) {
        if (bank->events[i] == event)
            bank->events[i] = bank->events[--bank->used];
    }
    tally_add(TALLY_HELD, smp_processor_id(), -1);
}

void counters_equip(struct pmu *pmu)
{
    pmu->add = counter_add;
    pmu->del = counter_del;
    pmu->read = counter_read;
}
