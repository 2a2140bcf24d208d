/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The open groups and the running totals. It moves to a new plan by difference, in steps, so that
 * however slow the kernel is, its caller can answer requests in between.
 */
#pragma once

#include "monitor/attribution.h"
#include "monitor/cgroup_events.h"
#include "monitor/cgroup_rows.h"
#include "monitor/group.h"
#include "monitor/source.h"
#include "monitor/task_slots.h"

typedef LIST(struct group *) group_list;
typedef LIST(struct counter *) counter_list;

/* A planned group that is still to be opened. */
struct pending_open {
    const struct planned_group *planned;
    struct counter **counters; /* one for each member */
    uint64_t layout_id;
};

typedef LIST(struct pending_open) pending_open_list;

/* An event that cannot stand still on all CPUs at once, with its counters on them. */
struct watched_event {
    struct evidence *evidence;
    counter_list counters;
};

typedef LIST(struct watched_event *) watched_event_list;

/* As a monitor's wanted_rows. */
#define ALL_ROWS (~0U)

struct monitor {
    struct pool pool; /* of the current plan */
    counter_list counters;
    counter_list retired; /* dropped by a plan, and kept until monitor_free_retired() */
    struct table counters_by_key;
    watched_event_list watched_events; /* the caller fills it for each plan */
    pending_open_list pending;
    size_t next_pending;
    group_list groups;
    size_t descriptors, max_descriptors;
    unsigned plan_serial;
    unsigned retry_serial; /* an open that was refused under an older one is tried again */
    unsigned revision;     /* changes whenever a group opens, closes or is refused */

    group_list batch; /* the groups to read next */
    uint64_t batch_serial;
    size_t batch_start; /* where the last batch ran out of time */
    struct read_statistics statistics;

    uint64_t periodic_read_at; /* when monitor_read_periodic() is due, or NEVER */

    struct cgroup_rows cgroups;
    /* For TARGET_PROCESS and TARGET_TASK. Before a plan, the caller sets each choice but is_on. */
    struct task_rows tasks[TASK_TABLES];
    struct task_choice task_choices[TASK_TABLES];
    const struct source_ops *source; /* of the rows' counts; it uses one of the next two */
    struct attribution attribution;
    struct cgroup_events cgroup_events;
    unsigned wanted_rows; /* a bit for each kind that the next read is to bring up to date */

    bool is_dry_run; /* the caller sets it, and nothing is then opened */
    bool paused;
    bool needs_plan;             /* a group must be opened anew, whether or not anybody fetches */
    bool needs_update;           /* some groups are to be closed, stopped or started */
    bool needs_repair;           /* a group needs reopening, or an open met a transient error */
    bool needs_starvation_check; /* a group is waiting, or is starved and can be split */
};

/* The monitor must not be moved afterwards. */
void monitor_init(struct monitor *monitor);
/*
 * Takes a plan, which must last until the next one. With `retry`, what the kernel has refused is
 * tried again.
 */
void monitor_apply(struct monitor *monitor, const struct plan *plan, bool retry, uint64_t deadline);
/* Works until the deadline. Returns true when nothing is left to do. */
bool monitor_work(struct monitor *monitor, uint64_t deadline);
void monitor_free_retired(struct monitor *monitor);
void monitor_free(struct monitor *monitor);

static inline bool monitor_is_busy(const struct monitor *monitor)
{
    return monitor->needs_update || monitor->next_pending < monitor->pending.count;
}

/* Takes effect through monitor_work(). */
void monitor_pause(struct monitor *monitor, bool paused);
/* After hotplug: the CPU's groups get a last read, and are lost. NO_CPU stands for any. */
void monitor_cpu_changed(struct monitor *monitor, int cpu);
/* Where a read found one group lost, also loses those whose reads could not show it. */
void monitor_spread_losses(struct monitor *monitor);

static inline struct counter_key counter_key_of(const struct member *member, int instance_cpu,
                                                const struct target *target)
{
    return (struct counter_key){member->key, instance_cpu, target->id};
}

/* NULL if the plan has no such counter. */
static inline struct counter *monitor_counter(const struct monitor *monitor,
                                              const struct member *member, int instance_cpu,
                                              const struct target *target)
{
    struct counter_key key = counter_key_of(member, instance_cpu, target);

    return table_get(&monitor->counters_by_key, &key, sizeof(key));
}

/* Adds a group, which may be NULL, to the batch. It allocates nothing. */
static inline void monitor_want(struct monitor *monitor, struct group *group)
{
    if (group && group->batch != monitor->batch_serial + 1) {
        group->batch = monitor->batch_serial + 1;
        monitor->batch.at[monitor->batch.count++] = group;
    }
}

void monitor_want_all(struct monitor *monitor);
/* Reads each group of the batch once. Those that miss the deadline come first the next time. */
void monitor_read(struct monitor *monitor, uint64_t deadline);
/* Reads the groups whose counters could wrap unnoticed if they waited for a fetch. */
void monitor_read_periodic(struct monitor *monitor, uint64_t deadline);

/* Takes the kernel's notices of rows that have come or gone. */
void monitor_poll_rows(struct monitor *monitor);
/* Removes the rows that have lingered for long enough. `kinds` is as wanted_rows. */
void monitor_expire_rows(struct monitor *monitor, unsigned kinds);

static inline struct rows *monitor_rows(struct monitor *monitor, enum target_kind kind)
{
    return kind == TARGET_CGROUP ? &monitor->cgroups.rows
                                 : &monitor->tasks[kind - TARGET_PROCESS].rows;
}

/* For this stage's own files. */
static inline bool monitor_wants_running(const struct monitor *monitor, const struct group *group)
{
    return !monitor->paused || group->runs_in_pause;
}

/* Gives rows to the busiest tasks. `kinds` is as wanted_rows. */
static inline void monitor_select_tasks(struct monitor *monitor, unsigned kinds)
{
    for (size_t i = 0; i < TASK_TABLES; i++)
        if (kinds & 1U << (TARGET_PROCESS + i) && monitor->tasks[i].choice.is_on)
            task_rows_select(&monitor->tasks[i]);
}

/* The system's counters stand still in a pause, as stock's do. */
static inline bool monitor_wants_frozen(const struct monitor *monitor, const struct group *group)
{
    return monitor->paused && group->runs_in_pause && group->target == TARGET_SYSTEM;
}

void monitor_add_group(struct monitor *monitor, struct group *group);
void monitor_end_batch(struct monitor *monitor);
/* Notes any work that the group's state calls for. */
void monitor_note_state(struct monitor *monitor, const struct group *group);
