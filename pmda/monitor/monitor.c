/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Works out the difference between the open groups and a new plan, and reads groups. */
#include "monitor/monitor.h"

#include <errno.h>
#include <stdlib.h>

#include "common/clock.h"
#include "common/hash.h"

static struct counter_key key_of(const struct member *member, int instance_cpu,
                                 const struct cgroup *cgroup)
{
    return (struct counter_key){member->key, instance_cpu, cgroup ? cgroup->id : 0};
}

struct counter *monitor_counter(const struct monitor *monitor, const struct member *member,
                                int instance_cpu, const struct cgroup *cgroup)
{
    struct counter_key key = key_of(member, instance_cpu, cgroup);

    return table_get(&monitor->counters_by_key, &key, sizeof(key));
}

static struct counter *keep_counter(struct monitor *monitor, const struct monitor *old,
                                    const struct planned_group *planned,
                                    const struct member *member)
{
    struct counter *counter =
        monitor_counter(old, member, planned->event_cpu.instance_cpu, planned->cgroup);

    if (!counter) {
        counter = memory_checked(calloc(1, sizeof(*counter)));
        counter->key = key_of(member, planned->event_cpu.instance_cpu, planned->cgroup);
        /* A cgroup that has not been on this CPU has truly counted nothing there. */
        counter->measured = planned->cgroup != NULL;
    }
    counter->plan_serial = monitor->plan_serial;
    counter->name = member->name;
    list_add(&monitor->pool, &monitor->counters, counter);
    table_put(&monitor->pool, &monitor->counters_by_key, &counter->key, sizeof(counter->key),
              counter);
    return counter;
}

static bool is_fulfilled(const struct monitor *monitor, const struct order *order)
{
    for (size_t i = 0; i < order->planned->layout->members.count; i++) {
        const struct counter *counter = order->counters[i];

        if (counter->group ? counter->group->order != order->id || counter->group->lost
                           : !counter->error || open_error_is_transient(counter->error) ||
                                 counter->error_serial != monitor->error_serial)
            return false;
    }
    return true;
}

static void take_order(struct monitor *monitor, const struct monitor *old,
                       const struct planned_group *planned)
{
    const member_list *members = &planned->layout->members;
    struct order order = {planned,
                          pool_alloc(&monitor->pool, members->count, sizeof(*order.counters)),
                          (uint64_t)planned->event_cpu.cpu};

    for (size_t i = 0; i < members->count; i++) {
        order.counters[i] = keep_counter(monitor, old, planned, members->at[i]);
        order.id = hash_bytes(order.id, &order.counters[i]->key, sizeof(struct counter_key));
    }
    if (!is_fulfilled(monitor, &order)) {
        list_add(&monitor->pool, &monitor->orders, order);
        return;
    }
    for (size_t i = 0; i < members->count; i++)
        if (order.counters[i]->group)
            group_follow(order.counters[i]->group, planned);
}

static void retire(struct monitor *monitor, struct counter *counter, uint64_t deadline)
{
    struct group *group = counter->group;

    list_add(&monitor->pool, &monitor->retired, counter);
    if (!group)
        return;
    /* One last read, since a sum goes on from what a departing term had counted. */
    if (group->plan_serial != monitor->plan_serial && clock_now() < deadline)
        group_read(group, clock_now());
    group->plan_serial = monitor->plan_serial;
    group_release(group, counter);
}

void monitor_apply(struct monitor *monitor, const struct plan *plan, bool retry, uint64_t deadline)
{
    struct monitor old = *monitor;

    monitor->pool = (struct pool){0};
    monitor->counters = monitor->retired = (counter_list){0};
    monitor->counters_by_key = (struct table){0};
    monitor->groups = monitor->batch = (group_list){0};
    monitor->orders = (__typeof__(monitor->orders)){0};
    monitor->next_order = 0;
    monitor->plan_serial++;
    monitor->error_serial += retry;
    monitor->ailing = false;
    monitor->untidy = true;
    list_each (group, &old.groups)
        monitor_enlist(monitor, *group);
    list_each (planned, &plan->groups)
        take_order(monitor, &old, planned);
    list_each (counter, &old.retired)
        list_add(&monitor->pool, &monitor->retired, *counter);
    list_each (counter, &old.counters)
        if ((*counter)->plan_serial != monitor->plan_serial)
            retire(monitor, *counter, deadline);
    pool_free(&old.pool);
}

void monitor_enlist(struct monitor *monitor, struct group *group)
{
    list_add(&monitor->pool, &monitor->groups, group);
    if (monitor->batch.room < monitor->groups.room) {
        monitor->batch.room = monitor->groups.room;
        monitor->batch.at =
            pool_alloc(&monitor->pool, monitor->batch.room, sizeof(*monitor->batch.at));
    }
}

void monitor_sweep(struct monitor *monitor)
{
    list_each (counter, &monitor->retired)
        free(*counter);
    monitor->retired.count = 0;
}

void monitor_free(struct monitor *monitor)
{
    monitor_sweep(monitor);
    list_each (group, &monitor->groups)
        group_close(*group);
    list_each (counter, &monitor->counters)
        free(*counter);
    pool_free(&monitor->pool);
}

void monitor_pause(struct monitor *monitor, bool paused)
{
    monitor->paused = paused;
    monitor->untidy = true;
}

static void give_up(struct monitor *monitor, struct group *group)
{
    if (group->based)
        group_read(group, clock_now());
    group->lost = true;
    if (!monitor->paused)
        group_fail(group, ENODEV);
    monitor->untidy = true;
}

/* Once its CPU has gone, such a group reads just like that of an idle cgroup. */
static bool hides_its_loss(const struct group *group)
{
    return group->per_cgroup && group->size == 1;
}

void monitor_forget_cpu(struct monitor *monitor, int cpu)
{
    list_each (group, &monitor->groups) {
        (*group)->migrated = monitor->paused;
        if (cpu == NO_CPU ? hides_its_loss(*group) : (*group)->event_cpu.cpu == cpu)
            give_up(monitor, *group);
    }
    monitor->untidy = true;
}

void monitor_share_losses(struct monitor *monitor)
{
    struct pool scratch = {0};
    struct table cpus = {0};

    list_each (group, &monitor->groups)
        if ((*group)->lost)
            table_add(&scratch, &cpus, &(*group)->event_cpu.cpu, sizeof(int));
    list_each (group, &monitor->groups)
        if (hides_its_loss(*group) && table_get(&cpus, &(*group)->event_cpu.cpu, sizeof(int)))
            give_up(monitor, *group);
    pool_free(&scratch);
}

void monitor_want_all(struct monitor *monitor)
{
    list_each (group, &monitor->groups)
        if ((*group)->users)
            monitor_want(monitor, *group);
}

void monitor_note(struct monitor *monitor, const struct group *group)
{
    monitor->ailing |= group->lost;
    monitor->suspicious |= group->watched || (group->splittable && group_is_starved(group));
}

void monitor_read(struct monitor *monitor, uint64_t deadline)
{
    size_t count = monitor->batch.count, first = monitor->batch_start, reached = 0;
    uint64_t began = clock_now(), now = began;

    for (size_t n = 0; n < count; n++) {
        struct group *group = monitor->batch.at[(first + n) % count];

        if (now >= deadline) {
            group_fail(group, ETIME);
            continue;
        }
        if (!monitor->paused || group->based)
            group_read(group, now);
        monitor_note(monitor, group);
        now = clock_now();
        reached++;
    }
    if (reached < count)
        monitor->batch_start = (first + reached) % count;
    monitor->statistics.time_ns += now - began;
    monitor->batch.count = 0;
    monitor->batch_serial++;
}
