/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/task_slots.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/text.h"
#include "monitor/slot_sums.h"
#include "monitor/task_row.h"

/* A check takes two system calls for each task. */
#define CHECK_GAP_NS (10 * SECOND)

enum {
    WAITING_FOR_DRAIN_MAX = 1024
};

struct task_node {
    struct task task;
    uint64_t cgroup_id;
    uint32_t slot;
    /* Where threads have the slots, a process is the sum of its threads, and lasts as long. */
    struct task_node *process;
    unsigned threads;
    bool has_left_rows;
    struct slot *sums; /* of a process's threads, in the drain that is under way */
    TAILQ_ENTRY(task_node) link;
};

void task_slots_init(struct task_slots *slots)
{
    TAILQ_INIT(&slots->nodes);
    slots->owners = pool_alloc(&slots->pool, slots->slot_count, sizeof(*slots->owners));
}

static void free_node(struct task_node *node)
{
    free(node->task.cgroup);
    free(node);
}

void task_slots_free(struct task_slots *slots)
{
    for (struct task_node *node = TAILQ_FIRST(&slots->nodes), *next; node; node = next) {
        next = TAILQ_NEXT(node, link);
        free_node(node);
    }
    pool_free(&slots->pool);
}

static struct task_node *node_of(const struct task_slots *slots, uint64_t id)
{
    return table_get(&slots->by_id, &id, sizeof(id));
}

static struct task_node *add_node(struct task_slots *slots, uint64_t id, enum task_unit unit,
                                  uint64_t started_at)
{
    bool has_sums = slots->by_thread && unit == TASK_PROCESS;
    struct task_node *node = memory_checked(
        calloc(1, sizeof(*node) + (has_sums ? slot_size(slots->columns->count) : 0)));

    node->task = (struct task){id, unit, .started_at = started_at,
                               .is_work_known = started_at >= slots->counted_since};
    node->slot = NO_SLOT;
    node->sums = has_sums ? (struct slot *)(node + 1) : NULL;
    TAILQ_INSERT_TAIL(&slots->nodes, node, link);
    table_put(&slots->pool, &slots->by_id, &node->task.id, sizeof(id), node);
    return node;
}

/* A task that has been reaped has no pid, and its cgroup may have been removed. */
static void describe(const struct task_slots *slots, struct task_node *node,
                     const struct task_notice *notice)
{
    struct task *task = &node->task;
    bool is_thread = task->unit == TASK_THREAD;
    const char *path = notice->cgroup == node->cgroup_id
                           ? NULL
                           : cgroup_slots_path(slots->cgroups, notice->cgroup);

    task->pid = task->pid ?: notice->pid;
    if (is_thread)
        task->tid = task->tid ?: notice->tid;
    task->uid = notice->uid;
    memcpy(task->process_command, notice->process_command, COMMAND_SIZE - 1);
    memcpy(task->command, is_thread ? notice->command : notice->process_command, COMMAND_SIZE - 1);
    /* Any user can give a process any bytes for a name. */
    text_sanitize(task->process_command);
    text_sanitize(task->command);
    if (path) {
        free(task->cgroup);
        task->cgroup = memory_checked(strdup(path));
        node->cgroup_id = notice->cgroup;
    }
}

static void end_node(struct task_slots *slots, struct task_node *node, uint64_t at)
{
    if (node->task.ended_at)
        return;
    node->task.ended_at = at;
    /* A process with threads must still be found by those that end after it. */
    if (!node->sums)
        table_remove(&slots->by_id, &node->task.id, sizeof(node->task.id));
    list_add(&slots->pool, &slots->ended, node);
}

static struct task_node *take_birth(struct task_slots *slots, const struct notice *notice)
{
    const struct task_notice *about = &notice->task;
    struct task_node *node = node_of(slots, notice->id);

    /* The notice of the earlier task's end was missed. */
    if (node)
        end_node(slots, node, notice->time);
    if (slots->by_thread) {
        node = add_node(slots, notice->id, TASK_THREAD, about->started_at);
        node->process =
            node_of(slots, notice->parent)
                ?: add_node(slots, notice->parent, TASK_PROCESS, about->process_started_at);
        node->process->threads++;
    } else {
        node = add_node(slots, notice->id, TASK_PROCESS, about->process_started_at);
    }
    if (notice->slot == NO_SLOT) {
        slots->overflows++;
        if (node->process)
            node->process->task.lacks_threads = true;
        return node;
    }
    node->slot = notice->slot;
    slots->owners[node->slot - slots->first_slot] = node;
    slots->slots_reached = MAX(slots->slots_reached, node->slot - slots->first_slot + 1);
    return node;
}

void task_slots_take_notice(struct task_slots *slots, const struct notice *notice)
{
    struct task_node *node =
        notice->type == NOTICE_TASK_FOUND ? take_birth(slots, notice) : node_of(slots, notice->id);
    struct task_node *process = slots->by_thread ? node_of(slots, notice->parent) : NULL;

    if (node)
        describe(slots, node, &notice->task);
    if (process)
        describe(slots, process, &notice->task);
    if (node && (notice->type == NOTICE_TASK_ENDED || notice->type == NOTICE_PROCESS_ENDED))
        end_node(slots, node, notice->time);
    if (process && notice->type == NOTICE_PROCESS_ENDED)
        end_node(slots, process, notice->time);
}

void task_slots_note_gap(struct task_slots *slots)
{
    struct task_node *node;

    TAILQ_FOREACH (node, &slots->nodes, link)
        node->task.is_work_known = false;
    slots->counted_since = clock_now();
    slots->may_have_missed_ends = true;
}

bool task_slots_need_drain(const struct task_slots *slots)
{
    return slots->ended.count > WAITING_FOR_DRAIN_MAX;
}

static void find_missed_ends(struct task_slots *slots)
{
    struct task_node *node;

    TAILQ_FOREACH (node, &slots->nodes, link) {
        bool is_forgotten = !node->sums && !kernel_bpf_knows(slots->bpf, SLOT_TASK, node->task.id);

        if (node->task.ended_at || (!is_forgotten && task_exists(&node->task)))
            continue;
        kernel_bpf_forget(slots->bpf, SLOT_TASK, node->task.id);
        end_node(slots, node, clock_now());
    }
    slots->may_have_missed_ends = false;
    slots->checked_at = clock_now();
}

void task_slots_begin_drain(struct task_slots *slots)
{
    uint64_t unsent = kernel_bpf_variables(slots->bpf)->unsent[SLOT_TASK];

    if (unsent != slots->unsent) {
        struct task_node *node;

        TAILQ_FOREACH (node, &slots->nodes, link)
            node->task.lacks_threads = node->sums != NULL;
        slots->overflows++;
        slots->may_have_missed_ends = true;
        /* Until they were found, the tasks that have started so far may have gone to the rest. */
        slots->counted_since = clock_now();
    }
    slots->unsent = unsent;
    if (slots->may_have_missed_ends && clock_now() > slots->checked_at + CHECK_GAP_NS)
        find_missed_ends(slots);
    slots->ended_before_drain = slots->ended.count;
}

/*
 * With no node, the counts are the rest's. So are those of a thread that runs for a moment after
 * its process has ended, in the tables of processes.
 */
static void credit(struct task_slots *slots, struct task_node *node, const struct slot *sums)
{
    bool is_late = node && node->has_left_rows;
    const struct task *task = node && !is_late ? &node->task : NULL;

    for (size_t i = 0; i < TASK_TABLES; i++)
        if (!is_late || slots->tables[i].choice.unit == node->task.unit)
            task_rows_credit(&slots->tables[i], task, &slots->columns[i], sums);
    if (node)
        node->task.work_ns += sums->ran_ns;
}

static void drain_slot(struct task_slots *slots, struct task_node *node, struct slot *slot)
{
    if (!slot->is_used)
        return;
    credit(slots, node, slot);
    if (node && node->process) {
        if (!node->process->sums->is_used)
            list_add(&slots->pool, &slots->touched, node->process);
        slot_add(node->process->sums, slot, slots->columns->count);
    }
    slot_clear(slot, slots->columns->count);
}

static void drop_if_unused(struct task_slots *slots, struct task_node *node)
{
    if (!node->has_left_rows || node->threads)
        return;
    if (node->sums)
        table_remove(&slots->by_id, &node->task.id, sizeof(node->task.id));
    TAILQ_REMOVE(&slots->nodes, node, link);
    free_node(node);
}

static void finish_node(struct task_slots *slots, struct task_node *node)
{
    struct task_node *process = node->process;

    for (size_t i = 0; i < TASK_TABLES; i++)
        task_rows_end(&slots->tables[i], &node->task);
    if (node->slot != NO_SLOT) {
        slots->owners[node->slot - slots->first_slot] = NULL;
        kernel_bpf_free_slot(slots->bpf, node->slot);
    }
    node->has_left_rows = true;
    drop_if_unused(slots, node);
    if (process) {
        process->threads--;
        drop_if_unused(slots, process);
    }
}

void task_slots_drain(struct task_slots *slots, unsigned generation)
{
    for (size_t i = 0; i < slots->ended_before_drain; i++) {
        struct task_node *node = slots->ended.at[i];

        /* As for a cgroup, the last drain may not have known whose it was. */
        if (node->slot != NO_SLOT)
            drain_slot(slots, node, kernel_bpf_slot(slots->bpf, !generation, node->slot));
    }
    for (uint32_t i = 0; i < slots->slots_reached; i++)
        if (slots->owners[i])
            drain_slot(slots, slots->owners[i],
                       kernel_bpf_slot(slots->bpf, generation, slots->first_slot + i));
    drain_slot(slots, NULL,
               kernel_bpf_slot(slots->bpf, generation, slots->first_slot + slots->slot_count - 1));
    list_each (process, &slots->touched) {
        credit(slots, *process, (*process)->sums);
        slot_clear((*process)->sums, slots->columns->count);
    }
    slots->touched.count = 0;
    for (size_t i = 0; i < slots->ended_before_drain; i++)
        finish_node(slots, slots->ended.at[i]);
    list_drop_first(&slots->ended, slots->ended_before_drain);
}
