/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The program's part that knows of cgroups. They are those of the hierarchy that has the perf_event
 * controller. The verifier checks a __noinline function once, and lets it take only numbers, so
 * those functions take the kernel's objects as addresses.
 */
#pragma once

#include "monitor/maps.bpf.h"

enum {
    /* More than this many unknown cgroups above one another are found over several switches. */
    FOUND_AT_ONCE = 32,
    NESTING_MAX = 256
};

static __always_inline __u64 controller(void)
{
    return bpf_core_enum_value(enum cgroup_subsys_id, perf_event_cgrp_id);
}

static __always_inline struct cgroup *cgroup_of(const struct task_struct *task)
{
    return task->cgroups->subsys[controller()]->cgroup;
}

static __always_inline __u64 cgroup_id(__u64 cgroup)
{
    return BPF_CORE_READ((const struct cgroup *)cgroup, kn, id);
}

static __always_inline __u64 cgroup_parent(__u64 cgroup)
{
    return (__u64)BPF_CORE_READ((const struct cgroup *)cgroup, self.parent);
}

/* A task that is exiting still runs for a moment in a cgroup that may have been removed. */
static __always_inline bool cgroup_exists(__u64 cgroup)
{
    return BPF_CORE_READ((const struct cgroup *)cgroup, self.flags) & CSS_ONLINE;
}

/* A CPU's cache may hold its slot until the next flush, so it is the agent that frees the slot. */
__noinline int remove_cgroup(__u64 cgroup)
{
    __u64 id = cgroup_id(cgroup);
    struct notice *notice;

    bpf_map_delete_elem(&known_cgroups, &id);
    notice = begin_notice(SLOT_CGROUP, NOTICE_CGROUP_REMOVED, id, offsetof(struct notice, name));
    if (notice)
        send_notice(notice);
    return 0;
}

/* Returns whether the cgroup is known now. */
__noinline int add_cgroup(__u64 cgroup, __u32 type)
{
    __u64 id = cgroup_id(cgroup), parent = cgroup_parent(cgroup);
    struct notice *notice = begin_notice(SLOT_CGROUP, type, id, sizeof(*notice));

    if (!notice)
        return false;
    notice->parent = parent ? cgroup_id(parent) : 0;
    bpf_probe_read_kernel_str(notice->name, sizeof(notice->name),
                              BPF_CORE_READ((const struct cgroup *)cgroup, kn, name));
    add_known(SLOT_CGROUP, notice, 0);
    /* Another CPU may have removed it since the caller looked, and found nothing to delete. */
    if (!cgroup_exists(cgroup))
        remove_cgroup(cgroup);
    return bpf_map_lookup_elem(&known_cgroups, &id) != NULL;
}

/* Adds the highest unknown cgroup from this one upwards. Returns whether there may be more. */
__noinline int add_highest_unknown(__u64 cgroup)
{
    __u64 highest = 0;

    for (int i = 0; i < NESTING_MAX && cgroup; i++, cgroup = cgroup_parent(cgroup)) {
        if (bpf_map_lookup_elem(&known_cgroups, &(__u64){cgroup_id(cgroup)}))
            break;
        highest = cgroup;
    }
    return highest && cgroup_exists(highest) && add_cgroup(highest, NOTICE_CGROUP_FOUND);
}

/* From the top down, so that the agent has the path of each one's parent. */
__noinline int add_unknown_cgroups(__u64 cgroup)
{
    for (int i = 0; i < FOUND_AT_ONCE; i++)
        if (!add_highest_unknown(cgroup))
            break;
    return 0;
}

/* The slot of the cgroup, or else of the nearest one above it that has a slot. */
__noinline __u32 find_cgroup_slot(__u64 cgroup)
{
    for (int i = 0; i < NESTING_MAX && cgroup; i++, cgroup = cgroup_parent(cgroup)) {
        __u64 id = cgroup_id(cgroup);
        const struct known *known = bpf_map_lookup_elem(&known_cgroups, &id);

        if (!known && cgroup_exists(cgroup)) {
            add_unknown_cgroups(cgroup);
            known = bpf_map_lookup_elem(&known_cgroups, &id);
        }
        if (known && known->slot != NO_SLOT)
            return known->slot;
    }
    return NO_SLOT;
}

SEC("tp_btf/cgroup_mkdir")
int on_mkdir(struct cgroup *const *arguments)
{
    __u64 cgroup = address_of(arguments[0]);

    if (!arguments[0]->subsys[controller()])
        return 0;
    add_unknown_cgroups(cgroup_parent(cgroup));
    add_cgroup(cgroup, NOTICE_CGROUP_MADE);
    return 0;
}

SEC("tp_btf/cgroup_rmdir")
int on_rmdir(struct cgroup *const *arguments)
{
    if (arguments[0]->subsys[controller()])
        remove_cgroup(address_of(arguments[0]));
    return 0;
}

/*
 * Slurm starts each task in a cgroup task_N, as the job's owner. Only the first exec there counts,
 * since a job of root's may go on to run programs as others. The agent is woken, because the job's
 * number may be only in the title of its slurmstepd.
 */
SEC("tp_btf/sched_process_exec")
int on_exec(struct task_struct *const *arguments)
{
    const struct task_struct *task = arguments[0];
    __u64 cgroup = address_of(cgroup_of(task)), id = cgroup_id(cgroup);
    __u32 owner = task->real_cred->uid.val;
    char name[sizeof("task_")] = "";
    struct notice *notice;
    struct known *known;

    bpf_probe_read_kernel_str(name, sizeof(name),
                              BPF_CORE_READ((const struct cgroup *)cgroup, kn, name));
    for (unsigned i = 0; i < sizeof(name); i++)
        if (name[i] != "task_"[i])
            return 0;
    known = bpf_map_lookup_elem(&known_cgroups, &id);
    if (!known || known->has_had_exec)
        return 0;
    known->has_had_exec = true;
    notice = owner ? begin_notice(SLOT_CGROUP, NOTICE_JOB_STARTED, id, sizeof(*notice)) : NULL;
    if (notice) {
        notice->job_owner = owner;
        bpf_ringbuf_submit(notice, BPF_RB_FORCE_WAKEUP);
    }
    return 0;
}
