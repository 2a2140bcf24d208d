/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The open groups and the running totals. It moves to a new plan by difference, in steps, so that
 * however slow the kernel is, its caller can answer requests in between.
 */
#pragma once

#include "monitor/group.h"

typedef LIST(struct group *) group_list;
typedef LIST(struct counter *) counter_list;

/* A planned group that is still to be opened. */
struct order {
    const struct planned_group *planned;
    struct counter **counters;
    uint64_t id;
};

struct monitor {
    struct pool pool; /* of the current plan */
    counter_list counters, retired;
    struct table counters_by_key;
    LIST(struct order) orders;
    size_t next_order;
    group_list groups, batch;
    bool paused;
    bool untidy; /* some groups are to be closed, stopped or started */
    unsigned plan_serial, error_serial;
    uint64_t batch_serial;
    size_t batch_start;
    size_t descriptors, max_descriptors;
    unsigned revision; /* changes whenever a group opens, closes or is refused */
    bool ailing;       /* a group was lost, or could not be opened for a reason that may pass */
    bool suspicious;   /* a group is watched or starved */
    struct read_statistics statistics;
};

/*
 * Takes a plan, which must last until the next one. With `retry`, what the kernel has refused is
 * tried again. Counters that the plan drops stay readable until monitor_sweep().
 */
void monitor_apply(struct monitor *monitor, const struct plan *plan, bool retry, uint64_t deadline);
/* Works until the deadline. Returns true when nothing is left to do. */
bool monitor_work(struct monitor *monitor, uint64_t deadline);
bool monitor_is_busy(const struct monitor *monitor);
void monitor_sweep(struct monitor *monitor);
void monitor_free(struct monitor *monitor);

/* Takes effect through monitor_work(). */
void monitor_pause(struct monitor *monitor, bool paused);
/* Saves what the groups on a CPU that went offline or came back had counted, and gives them up. */
void monitor_forget_cpu(struct monitor *monitor, int cpu);
/* Gives up the groups that cannot show their own loss, wherever a read has found another lost. */
void monitor_share_losses(struct monitor *monitor);

/* NULL if the plan has no such counter. */
struct counter *monitor_counter(const struct monitor *monitor, const struct member *member,
                                int instance_cpu, const struct cgroup *cgroup);

/* A batch reads each group that was asked for once. It allocates nothing. */
static inline void monitor_want(struct monitor *monitor, struct group *group)
{
    if (group && group->batch != monitor->batch_serial + 1) {
        group->batch = monitor->batch_serial + 1;
        monitor->batch.at[monitor->batch.count++] = group;
    }
}

void monitor_want_all(struct monitor *monitor);
/* Groups that are not reached by the deadline have no values, and come first the next time. */
void monitor_read(struct monitor *monitor, uint64_t deadline);
/* For this stage's own files. */
void monitor_enlist(struct monitor *monitor, struct group *group);
/* Notes what a read or a look has found out about a group. */
void monitor_note(struct monitor *monitor, const struct group *group);
