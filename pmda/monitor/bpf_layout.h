/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the BPF program of attribute.bpf.c and the agent both see. */
#pragma once

#include <linux/types.h>

enum {
    CACHE_BITS = 6,
    CACHE_ENTRIES = 1 << CACHE_BITS, /* for each CPU */
    CGROUP_NAME_SIZE = 256,
    PROCESS_HASH_BITS = 6,
    NEWS_SIZE = 1 << 20,
    NEWS_WAKEUP_SIZE = 4096
};

#define NO_ROW (~(__u32)0)
#define NO_READING (~(__u64)0)
/* In place of an id: a task has been moved to another cgroup as it ran. */
#define NEWS_OF_A_MOVE 0

/* The constants that the program is loaded with. */
struct program_settings {
    __u32 columns; /* one for each event */
    __u32 rows;
    __u32 is_v1;
    __u32 follows_moves;
};

/* As struct bpf_perf_event_value, or the increase between two. */
struct event_reading {
    __u64 count, enabled_ns, running_ns;
};

struct cpu_state {
    __u64 dirty;      /* a bit for each entry of the CPU's cache that is in use */
    __u32 generation; /* the half of the rows that the CPU adds to */
    __u32 is_attached;
    __u64 run_queue;   /* the kernel's, if moves are followed; else 0 */
    __u64 id, entry;   /* of the cgroup that the CPU is in, and of the cache */
    __u64 task, moves; /* when it entered that: the task, and how many moves there had been */
    __u64 skipped_switches;
    struct event_reading last[]; /* `enabled_ns` is NO_READING for an event that was not there */
};

/* What a cgroup's own tasks have counted since the agent last emptied it. */
struct cgroup_row {
    __u64 is_used;
    struct event_reading sums[];
};

/* Rows are shared by all CPUs, so each CPU adds to them only at a fetch or when it needs room. */
struct cache_entry {
    __u64 id;
    __u64 row;
    struct event_reading sums[];
};

struct known_cgroup {
    __u32 row;
    __u32 is_announced; /* not yet, if the agent has reserved the row */
};

/* Announces a cgroup when it first runs. Only the used part of the name is sent. */
struct cgroup_news {
    __u64 id, parent; /* the parent is 0 for the root */
    __u32 row;        /* NO_ROW if none was free, so that it is counted only in its ancestors */
    char name[CGROUP_NAME_SIZE]; /* empty on a kernel without BTF */
};

struct program_variables {
    __u64 unannounced;          /* how often a new cgroup found the buffer of news full */
    __u64 unannounced_reserved; /* and how often that was one with a reserved row */
    __u64 moves;                /* of processes from one cgroup to another */
    __u64 last_move[1 << PROCESS_HASH_BITS]; /* that count, by a hash of the process moved */
};
