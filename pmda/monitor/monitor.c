/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Works out the difference between the open groups and a new plan. */
#include "monitor/monitor.h"

#include <errno.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/hash.h"
#include "monitor/reading.h"

static struct counter *keep_counter(struct monitor *monitor, const struct monitor *old,
                                    const struct member *member, int instance_cpu,
                                    const struct target *target)
{
    struct counter *counter = monitor_counter(old, member, instance_cpu, target);
    struct counter_details *details = pool_new(&monitor->pool, struct counter_details);

    if (counter) {
        *details = *counter->details;
    } else {
        counter = memory_checked(calloc(1, sizeof(*counter)));
        counter->has_run = target_rules(target->kind)->intermittent;
        details->key = counter_key_of(member, instance_cpu, target);
    }
    details->plan_serial = monitor->plan_serial;
    details->name = member->name;
    counter->details = details;
    list_add(&monitor->pool, &monitor->counters, counter);
    table_put(&monitor->pool, &monitor->counters_by_key, &details->key, sizeof(details->key),
              counter);
    return counter;
}

/* Whether the counter is in the group that the plan wants, or has been refused for good. */
static bool is_settled(const struct monitor *monitor, const struct counter *counter,
                       uint64_t layout_id)
{
    if (counter->group)
        return counter_is_in_place(counter, layout_id);
    return counter->details->error && !open_error_is_transient(counter->details->error) &&
           counter->details->retry_serial == monitor->retry_serial;
}

static bool is_already_open(const struct monitor *monitor, const struct pending_open *pending)
{
    for (size_t i = 0; i < pending->planned->layout->members.count; i++)
        if (!is_settled(monitor, pending->counters[i], pending->layout_id))
            return false;
    return true;
}

/* One last read, since a sum carries on from what a removed term had counted. */
static void release(struct monitor *monitor, struct counter *counter, uint64_t deadline)
{
    struct group *group = counter->group;

    if (!group)
        return;
    if (group->plan_serial != monitor->plan_serial && clock_now() < deadline)
        group_read(group, clock_now());
    group->plan_serial = monitor->plan_serial;
    group_release(group, counter);
}

static void add_planned_group(struct monitor *monitor, const struct monitor *old,
                              const struct planned_group *planned)
{
    const member_list *members = &planned->layout->members;
    struct pending_open pending = {
        planned, pool_alloc(&monitor->pool, members->count, sizeof(*pending.counters)),
        (uint64_t)planned->event_cpu.cpu};

    for (size_t i = 0; i < members->count; i++) {
        pending.counters[i] = keep_counter(monitor, old, members->at[i],
                                           planned->event_cpu.instance_cpu, planned->target);
        pending.layout_id = hash_bytes(pending.layout_id, &pending.counters[i]->details->key,
                                       sizeof(struct counter_key));
    }
    if (!is_already_open(monitor, &pending)) {
        list_add(&monitor->pool, &monitor->pending, pending);
        return;
    }
    for (size_t i = 0; i < members->count; i++)
        if (pending.counters[i]->group)
            group_apply_plan(pending.counters[i]->group, planned);
}

static void retire(struct monitor *monitor, struct counter *counter, uint64_t deadline)
{
    list_add(&monitor->pool, &monitor->retired, counter);
    release(monitor, counter, deadline);
    /* A cgroup's row keeps the total, and no later count will cover what it has missed. */
    if (counter->details->key.target_id != system_target.id && counter->running_ns)
        counter_settle(counter);
    counter->details = NULL;
}

static void make_room_in_batch(struct monitor *monitor)
{
    size_t room = monitor->groups.room + 1;

    if (monitor->batch.room < room) {
        monitor->batch.room = room;
        monitor->batch.at = pool_alloc(&monitor->pool, room, sizeof(*monitor->batch.at));
    }
}

void monitor_init(struct monitor *monitor)
{
    *monitor = (struct monitor){.periodic_read_at = NEVER, .source = &events_source};
    cgroup_rows_init(&monitor->cgroups);
    for (size_t i = 0; i < TASK_TABLES; i++)
        task_rows_init(&monitor->tasks[i]);
}

/* Nothing counts for the rows between two methods, so cpu.stat must say what they have missed. */
static void change_source(struct monitor *monitor, const struct source_ops *source)
{
    monitor->source->stop(monitor);
    monitor->source = source;
    if (monitor->plan_serial == 1)
        return;
    cgroup_rows_set_all_measured(&monitor->cgroups, false);
    cgroup_rows_set_all_measured(&monitor->cgroups, true);
}

static void apply_to_rows(struct monitor *monitor, const struct plan *plan)
{
    const struct source_ops *source = plan->uses_bpf ? &bpf_source : &events_source;

    if (source != monitor->source)
        change_source(monitor, source);
    for (enum target_kind kind = TARGET_CGROUP; kind < TARGET_KINDS; kind++)
        rows_set_columns(monitor_rows(monitor, kind), &plan->columns, kind);
    for (size_t i = 0; i < TASK_TABLES; i++)
        monitor->task_choices[i].is_on = monitor->tasks[i].rows.columns.count > 0;
    source->apply(monitor, plan);
    /* Only now, since what was counted until now belongs to the old choices. */
    for (size_t i = 0; i < TASK_TABLES; i++)
        task_rows_configure(&monitor->tasks[i], monitor->task_choices[i]);
}

void monitor_apply(struct monitor *monitor, const struct plan *plan, bool retry, uint64_t deadline)
{
    struct monitor old = *monitor;

    monitor->pool = (struct pool){0};
    monitor->counters = monitor->retired = (counter_list){0};
    monitor->counters_by_key = (struct table){0};
    monitor->groups = monitor->batch = (group_list){0};
    monitor->watched_events = (watched_event_list){0};
    monitor->pending = (pending_open_list){0};
    monitor->next_pending = 0;
    monitor->plan_serial++;
    if (retry)
        monitor->retry_serial++;
    monitor->needs_repair = monitor->needs_plan = false;
    monitor->needs_update = true;
    make_room_in_batch(monitor);
    list_each (group, &old.groups)
        monitor_add_group(monitor, *group);
    list_each (planned, &plan->groups)
        add_planned_group(monitor, &old, planned);
    list_each (counter, &old.retired)
        list_add(&monitor->pool, &monitor->retired, *counter);
    list_each (counter, &old.counters)
        if ((*counter)->details->plan_serial != monitor->plan_serial)
            retire(monitor, *counter, deadline);
    apply_to_rows(monitor, plan);
    if (monitor->is_dry_run)
        monitor->pending.count = 0;
    pool_free(&old.pool);
}

void monitor_add_group(struct monitor *monitor, struct group *group)
{
    list_add(&monitor->pool, &monitor->groups, group);
    make_room_in_batch(monitor);
}

void monitor_free_retired(struct monitor *monitor)
{
    list_each (counter, &monitor->retired)
        free(*counter);
    monitor->retired.count = 0;
    for (enum target_kind kind = TARGET_CGROUP; kind < TARGET_KINDS; kind++)
        rows_free_retired(monitor_rows(monitor, kind));
}

void monitor_free(struct monitor *monitor)
{
    monitor->source->stop(monitor);
    monitor_free_retired(monitor);
    cgroup_rows_free(&monitor->cgroups);
    for (size_t i = 0; i < TASK_TABLES; i++)
        task_rows_free(&monitor->tasks[i]);
    list_each (group, &monitor->groups)
        group_close(*group);
    list_each (counter, &monitor->counters)
        free(*counter);
    pool_free(&monitor->pool);
}

void monitor_pause(struct monitor *monitor, bool paused)
{
    monitor->paused = paused;
    monitor->periodic_read_at = 0;
    monitor->needs_update = true;
}

static void lose_group(struct monitor *monitor, struct group *group)
{
    group_flush(group);
    group_lose(group, monitor->paused ? 0 : ENODEV);
    monitor->needs_update = true;
}

/* Hotplug cannot break up a group of one, and its times stand still for an idle cgroup too. */
static bool cannot_show_loss(const struct group *group)
{
    return target_rules(group->target)->intermittent && group->size == 1;
}

void monitor_cpu_changed(struct monitor *monitor, int cpu)
{
    list_each (group, &monitor->groups) {
        if (cpu == NO_CPU ? cannot_show_loss(*group) : (*group)->event_cpu.cpu == cpu)
            lose_group(monitor, *group);
        else
            group_note_hotplug(*group);
    }
    monitor->needs_update = true;
}

void monitor_spread_losses(struct monitor *monitor)
{
    struct pool scratch = {0};
    struct table cpus = {0};

    list_each (group, &monitor->groups)
        if ((*group)->state == GROUP_LOST)
            table_add(&scratch, &cpus, &(*group)->event_cpu.cpu, sizeof(int));
    list_each (group, &monitor->groups)
        if (cannot_show_loss(*group) && table_get(&cpus, &(*group)->event_cpu.cpu, sizeof(int)))
            lose_group(monitor, *group);
    pool_free(&scratch);
}

void monitor_expire_rows(struct monitor *monitor, unsigned kinds)
{
    if (kinds & 1U << TARGET_CGROUP)
        cgroup_rows_expire(&monitor->cgroups);
    for (size_t i = 0; i < TASK_TABLES; i++)
        if (kinds & 1U << (TARGET_PROCESS + i))
            task_rows_expire(&monitor->tasks[i]);
}

void monitor_poll_rows(struct monitor *monitor)
{
    if (monitor->source->poll)
        monitor->source->poll(monitor);
}
