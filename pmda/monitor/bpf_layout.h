/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the BPF program of attribute.bpf.c and the agent both see. */
#pragma once

#include <linux/types.h>

/* Whose work a slot holds. A task is a process, or a thread if the settings say so. */
enum slot_kind {
    SLOT_CGROUP,
    SLOT_TASK,
    SLOT_KINDS
};

enum {
    CACHE_BITS = 7,
    CACHE_ENTRIES = 1 << CACHE_BITS, /* for each CPU and kind of slot */
    CGROUP_NAME_SIZE = 256,
    COMMAND_SIZE = 16,
    NOTICES_SIZE = 1 << 21,
    /* The agent is woken when this much is waiting, which is far fewer than its spare slots. */
    NOTICES_WAKEUP_SIZE = 1 << 14,
    /* One switch in this many is timed. No workload keeps in step with a prime. */
    TIMING_PERIOD = 61
};

#define NO_SLOT (~(__u32)0)

/* The constants that the program is loaded with. */
struct program_settings {
    __u32 columns; /* one for each event */
    __u32 slots;   /* of both kinds, in one generation */
    __u32 kinds;   /* 1 if only cgroups are counted */
    __u32 by_thread;
    __u32 serial;    /* tells it from the program that it replaces */
    __u32 rest_slot; /* for the idle task, and for tasks that got no slot */
};

/* How a CPU reads one column. */
enum read_mode {
    READ_NOT_HERE, /* the event is for other CPUs */
    READ_LOST,     /* it is paused, shed or not open, so a slice's time goes to lost_ns */
    READ_TIMES,    /* its count and its group's times */
    READ_ALWAYS,   /* its count, as it needs no counter and so always runs */
    READ_COUNTED,  /* the same, from memory, as the kernel itself does the counting */
    READ_SIBLING,  /* its count; it is in the group of the column before */
    /* The same, from memory, as reading an earlier column has updated the kernel's count. */
    READ_UPDATED
};

static inline __attribute__((always_inline)) int is_read(__u32 mode)
{
    return mode >= READ_TIMES;
}

static inline __attribute__((always_inline)) int always_runs(__u32 mode)
{
    return mode == READ_ALWAYS || mode == READ_COUNTED;
}

/* As struct bpf_perf_event_value. */
struct event_reading {
    __u64 count, enabled_ns, running_ns;
};

/* What one event has counted for a cgroup or task. The last two are usually 0. */
struct event_sums {
    __u64 count, enabled_ns;
    __u64 missed_ns; /* the part of enabled_ns in which other groups had the counters */
    __u64 lost_ns;   /* not part of enabled_ns; see READ_LOST */
};

static inline __attribute__((always_inline)) void event_sums_add(struct event_sums *to,
                                                                 const struct event_sums *sums)
{
    to->count += sums->count;
    to->enabled_ns += sums->enabled_ns;
    to->missed_ns += sums->missed_ns;
    to->lost_ns += sums->lost_ns;
}

struct cpu_column {
    struct event_reading last; /* a flush also takes the times of an event that always runs */
    __u64 count_address;       /* in the kernel */
    __u64 spent_ns;            /* an estimate of the time that reading it has taken */
    __u32 usual_ns;            /* what one read takes */
    __u16 mode;
    __u16 next_mode; /* the agent sets it, and the CPU's next flush takes it over */
};

struct cpu_state {
    __u32 is_active;
    __u32 awaits_handover; /* the agent sets it in two programs, while one replaces the other */
    __u32 is_busy;         /* a program is at work on this state, and may have been interrupted */
    __u32 generation;      /* the half of the slots that the CPU adds to */
    __u32 countdown;       /* to the next switch that is timed */
    __u64 since;           /* when the current slice began */
    __u64 task;            /* that was last switched in */
    __u64 ids[SLOT_KINDS]; /* whom the slice is for */
    __u32 entries[SLOT_KINDS]; /* and their places in the cache */
    __u32 cgroup_slot;
    __u32 usual_ns;       /* what a switch takes */
    __s32 hidden_process; /* a switch to it ends a slice, since the one away from it was not seen */
    __u64 slices, skipped_switches;
    __u64 used[SLOT_KINDS * CACHE_ENTRIES / 64]; /* a bit for each entry of the CPU's cache */
    struct cpu_column columns[];
};

/* What has been counted for a cgroup or task since the agent last emptied its slot. */
struct slot {
    __u64 is_used;
    __u64 ran_ns;
    struct event_sums sums[];
};

/* Slots are shared by all CPUs, so each CPU adds to them only at a flush or when it needs room. */
struct cache_entry {
    __u64 id; /* 0 if the entry is free */
    __u32 slot;
    __u32 checksum; /* of what the agent was last told about a task */
    __u64 ran_ns;
    struct event_sums sums[];
};

/* A cgroup or task that the agent has been told of. */
struct known {
    __u32 slot; /* a cgroup with NO_SLOT is counted in the nearest one above it that has a slot */
    union {
        __u32 checksum;     /* of a task, as in its cache_entry */
        __u32 has_had_exec; /* of a cgroup, and only if it is one of Slurm's */
    };
};

enum notice_type {
    NOTICE_CGROUP_MADE,
    NOTICE_CGROUP_FOUND, /* it was made before the program was loaded, or while there was no room */
    NOTICE_CGROUP_REMOVED,
    NOTICE_JOB_STARTED, /* in the cgroup of one of its tasks, as the user in `job_owner` */
    NOTICE_TASK_FOUND,
    NOTICE_TASK_CHANGED, /* its command, user or cgroup */
    NOTICE_TASK_ENDED,
    NOTICE_PROCESS_ENDED, /* the task was the last of its process */
    NOTICE_TIME_SPENT     /* spent_ns has reached wake_at_ns */
};

/* Only as much of it is sent as its type needs. */
struct notice {
    __u32 type, slot;
    __u64 id;
    __u64 parent; /* a cgroup's, or 0 for the root; for a task, its process */
    __u64 time;   /* on the monotonic clock */
    union {
        char name[CGROUP_NAME_SIZE];
        __u32 job_owner;
        struct task_notice {
            __u64 cgroup;
            __u64 started_at, process_started_at;
            __u32 pid, tid; /* in the agent's namespace, and 0 if it is outside that */
            __u32 uid, unused;
            char command[COMMAND_SIZE], process_command[COMMAND_SIZE];
        } task;
    };
};

struct program_variables {
    __u64 unsent[SLOT_KINDS]; /* notices for which there was no room, or no room to remember */
    __u64 spent_ns;           /* an estimate of the time taken at switches, on all CPUs */
    __u64 wake_at_ns;         /* the agent sets it, and the program clears it; 0 is never */
    __u64 pid_namespace, pid_level; /* the agent's */
};

/* The arguments of a flush. */
enum flush_action {
    FLUSH_AND_COUNT, /* makes the CPU active, if it is not */
    FLUSH_AND_STOP,
    FLUSH_OFFLINE /* runs on another CPU, and reads nothing */
};

struct flush_request {
    __u64 cpu, generation, action;
};
