/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The program's maps, and how a cgroup or task gets its slot. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "monitor/bpf_layout.h"
#include "monitor/kernel_types.bpf.h"

const volatile struct program_settings settings = {0};
struct program_variables variables = {0};

/* The agent sets the sizes that are missing here. */
#define MAP(name, map_type, key, value, flags)                                                     \
    struct {                                                                                       \
        __uint(type, map_type);                                                                    \
        __uint(key_size, key);                                                                     \
        __uint(value_size, value);                                                                 \
        __uint(map_flags, flags);                                                                  \
    } name SEC(".maps")

/* The agent's system-wide events, by CPU and column. */
MAP(events, BPF_MAP_TYPE_PERF_EVENT_ARRAY, sizeof(__u32), sizeof(int), 0);
/* A cpu_state for each CPU. */
MAP(cpus, BPF_MAP_TYPE_ARRAY, sizeof(__u32), 0, BPF_F_MMAPABLE);
/* A cache_entry by CPU, kind, and hash of the id. */
MAP(cache, BPF_MAP_TYPE_ARRAY, sizeof(__u32), 0, 0);
/* Two generations of slots. The CPUs add to one while the agent empties the other. */
MAP(slots, BPF_MAP_TYPE_ARRAY, sizeof(__u32), 0, BPF_F_MMAPABLE);
/* Each kind has its own slots and its own table of ids, so that one cannot crowd out the other. */
MAP(cgroup_slots, BPF_MAP_TYPE_STACK, 0, sizeof(__u32), 0);
MAP(task_slots, BPF_MAP_TYPE_STACK, 0, sizeof(__u32), 0);
MAP(known_cgroups, BPF_MAP_TYPE_HASH, sizeof(__u64), sizeof(struct known), 0);
MAP(known_tasks, BPF_MAP_TYPE_HASH, sizeof(__u64), sizeof(struct known), 0);
/* The serial of the program that is to count. A program shares this map with its successor. */
MAP(in_charge, BPF_MAP_TYPE_ARRAY, sizeof(__u32), sizeof(__u32), 0);
/* Births and deaths, for the agent. */
MAP(notices, BPF_MAP_TYPE_RINGBUF, 0, 0, 0);

/* To the verifier a cast pointer is still a pointer, but a negated one is a number. */
static __always_inline __u64 address_of(const void *pointer)
{
    __u64 address = (__u64)pointer;

    asm("%0 = -%0; %0 = -%0" : "+r"(address));
    return address;
}

static __always_inline __u32 hash(__u64 key, int bits)
{
    return (__u32)(key * 0x9e3779b97f4a7c15 >> (64 - bits));
}

/* NULL if there is no room. Tasks leave half of it to cgroups. */
static __always_inline struct notice *begin_notice(enum slot_kind kind, enum notice_type type,
                                                   __u64 id, __u64 size)
{
    struct notice *notice = NULL;

    if (kind == SLOT_CGROUP || bpf_ringbuf_query(&notices, BPF_RB_AVAIL_DATA) < NOTICES_SIZE / 2)
        notice = bpf_ringbuf_reserve(&notices, size, 0);
    if (!notice) {
        __sync_fetch_and_add(&variables.unsent[kind], 1);
        return NULL;
    }
    notice->type = type;
    notice->slot = NO_SLOT;
    notice->id = id;
    notice->parent = 0;
    notice->time = bpf_ktime_get_ns();
    return notice;
}

/* The agent reads the notices at each request, so it is woken only when many are waiting. */
static __always_inline void send_notice(struct notice *notice)
{
    bool is_pressing = bpf_ringbuf_query(&notices, BPF_RB_AVAIL_DATA) > NOTICES_WAKEUP_SIZE;

    bpf_ringbuf_submit(notice, is_pressing ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/*
 * Gives the notice's id a slot if one is free, and sends the notice. Two CPUs may do this at once
 * for one id. The one that enters it second drops its notice and puts its slot back.
 */
static __always_inline void add_known(enum slot_kind kind, struct notice *notice, __u32 checksum)
{
    void *known = kind == SLOT_CGROUP ? (void *)&known_cgroups : (void *)&known_tasks;
    void *free_slots = kind == SLOT_CGROUP ? (void *)&cgroup_slots : (void *)&task_slots;
    struct known added = {NO_SLOT, .checksum = checksum};
    __u64 id = notice->id;

    if (bpf_map_pop_elem(free_slots, &added.slot))
        added.slot = NO_SLOT;
    if (!bpf_map_update_elem(known, &id, &added, BPF_NOEXIST)) {
        notice->slot = added.slot;
        send_notice(notice);
        return;
    }
    bpf_ringbuf_discard(notice, BPF_RB_NO_WAKEUP);
    if (added.slot != NO_SLOT)
        bpf_map_push_elem(free_slots, &added.slot, 0);
    if (!bpf_map_lookup_elem(known, &id))
        __sync_fetch_and_add(&variables.unsent[kind], 1);
}
