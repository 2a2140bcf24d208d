/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The program's part that knows of processes and threads. */
#pragma once

#include "monitor/cgroups.bpf.h"

enum {
    PID_BITS = 22,
    TASK_NOTICE_SIZE = offsetof(struct notice, task) + sizeof(struct task_notice)
};

/* The idle tasks' id. No other task has the pid 0. */
#define IDLE_ID ((__u64)1 << PID_BITS)

/* The start time tells a task from an earlier one with its pid. Threads have the lowest bit set. */
static __always_inline __u64 make_task_id(__u64 started_at, __u32 pid, bool is_thread)
{
    return pid ? (started_at << 1 | is_thread) << PID_BITS | pid : IDLE_ID;
}

/*
 * A thread that calls exec takes over its leader's pid and start time. So its process keeps its id,
 * and only its address tells the thread from that leader.
 */
static __always_inline __u64 task_id(const struct task_struct *task)
{
    if (settings.by_thread)
        return make_task_id(task->start_time + address_of(task), task->pid, true);
    return make_task_id(task->group_leader->start_time, task->tgid, false);
}

static __always_inline __u64 command_checksum(const struct task_struct *task)
{
    const __u64 *words = (const __u64 *)task->comm;

    return words[0] * 31 + words[1];
}

/* It changes with anything that a notice says of the task, and needs no call to work out. */
static __always_inline __u32 task_checksum(const struct task_struct *task)
{
    const struct task_struct *leader = task->group_leader;
    __u64 sum = command_checksum(leader) * 31 + leader->real_cred->euid.val;

    sum = sum * 0x10001 + cgroup_of(leader)->kn->id;
    if (settings.by_thread)
        sum = sum * 31 + command_checksum(task);
    return hash(sum, 32);
}

static __always_inline struct upid *pid_at_level(const struct pid *pid, __u64 level)
{
    return (void *)pid + bpf_core_field_offset(pid->numbers) +
           level * bpf_core_type_size(struct upid);
}

/* 0 if the agent's namespace does not hold the task. */
static __always_inline __u32 pid_for_agent(const struct task_struct *task)
{
    const struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const struct upid *number = pid_at_level(pid, variables.pid_level);

    if (!pid || BPF_CORE_READ(pid, level) < variables.pid_level ||
        (__u64)BPF_CORE_READ(number, ns) != variables.pid_namespace)
        return 0;
    return BPF_CORE_READ(number, nr);
}

static __always_inline void describe_task(struct notice *notice, const struct task_struct *task)
{
    const struct task_struct *leader = BPF_CORE_READ(task, group_leader);
    const struct css_set *set = BPF_CORE_READ(leader, cgroups);
    struct task_notice *about = &notice->task;
    const struct cgroup_subsys_state *state;

    bpf_probe_read_kernel(&state, sizeof(state),
                          (const char *)set + bpf_core_field_offset(set->subsys) +
                              sizeof(state) * controller());
    about->cgroup = BPF_CORE_READ(state, cgroup, kn, id);
    about->started_at = BPF_CORE_READ(task, start_time);
    about->process_started_at = BPF_CORE_READ(leader, start_time);
    about->pid = pid_for_agent(leader);
    about->tid = pid_for_agent(task);
    about->uid = BPF_CORE_READ(leader, real_cred, euid.val);
    BPF_CORE_READ_INTO(&about->command, task, comm);
    BPF_CORE_READ_INTO(&about->process_command, leader, comm);
    notice->parent = make_task_id(about->process_started_at, BPF_CORE_READ(task, tgid), false);
}

/* Returns whether the agent has been told. */
__noinline int report_task(__u64 task, __u64 id, __u32 type, __u32 checksum)
{
    struct notice *notice = begin_notice(SLOT_TASK, type, id, TASK_NOTICE_SIZE);

    if (!notice)
        return false;
    describe_task(notice, (const struct task_struct *)task);
    if (type == NOTICE_TASK_FOUND)
        add_known(SLOT_TASK, notice, checksum);
    else
        send_notice(notice);
    return true;
}

/* A task that has been reported as ended may be preempted and run once more. It stays unknown. */
__noinline int find_task_slot(struct cache_entry *entry, __u64 task, __u32 checksum)
{
    const struct known *known;
    __u64 id;

    if (!entry)
        return 0;
    id = entry->id;
    known = bpf_map_lookup_elem(&known_tasks, &id);
    if (!known && id != IDLE_ID && !BPF_CORE_READ((const struct task_struct *)task, exit_state)) {
        report_task(task, id, NOTICE_TASK_FOUND, checksum);
        known = bpf_map_lookup_elem(&known_tasks, &id);
    }
    entry->slot = known && known->slot != NO_SLOT ? known->slot : settings.rest_slot;
    entry->checksum = known ? known->checksum : checksum;
    return 0;
}

/*
 * A thread stops being live before it frees the process's memory, which can take long. It leaves
 * nr_threads when it is done, unless it is the leader or a debugger has yet to wait for it.
 */
static __always_inline bool has_process_ended(const struct task_struct *task)
{
    int threads = BPF_CORE_READ(task, signal, nr_threads);

    if (BPF_CORE_READ(task, signal, live.counter) || !BPF_CORE_READ(task, exit_state))
        return false;
    return !threads || BPF_CORE_READ(task, ptrace) ||
           (threads == 1 && BPF_CORE_READ(task, group_leader, exit_state));
}

/* A thread may have been reported as ended before it became the last of its process. */
__noinline int end_task(__u64 task, __u64 id)
{
    bool is_last = has_process_ended((const struct task_struct *)task);

    if (!is_last && !settings.by_thread)
        return 0;
    if (!bpf_map_delete_elem(&known_tasks, &id) || (is_last && settings.by_thread))
        report_task(task, id, is_last ? NOTICE_PROCESS_ENDED : NOTICE_TASK_ENDED, 0);
    return 0;
}

__noinline int change_task(__u64 task, __u64 id, __u32 checksum)
{
    struct known *known = bpf_map_lookup_elem(&known_tasks, &id);

    if (known && known->checksum != checksum &&
        report_task(task, id, NOTICE_TASK_CHANGED, checksum))
        known->checksum = checksum;
    return 0;
}

/* At the end of a slice, which is after any exec, setuid or exit that the task did in it. */
static __always_inline void check_task(struct cache_entry *entry, const struct task_struct *task)
{
    __u32 checksum;

    if (!task->pid)
        return;
    checksum = task_checksum(task);
    if (checksum != entry->checksum) {
        change_task(address_of(task), entry->id, checksum);
        entry->checksum = checksum;
    }
    if (task->exit_state)
        end_task(address_of(task), entry->id);
}

/* The agent runs this once, before any CPU is active. */
SEC("raw_tp")
int on_start(void *context)
{
    const struct pid *pid = BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), thread_pid);
    __u64 level = BPF_CORE_READ(pid, level);
    const struct upid *number = pid_at_level(pid, level);

    (void)context;
    variables.pid_level = level;
    variables.pid_namespace = (__u64)BPF_CORE_READ(number, ns);
    return 0;
}
