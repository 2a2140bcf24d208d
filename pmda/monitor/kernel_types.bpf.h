/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The few fields of the kernel's that the program reads. libbpf finds where the kernel has them. */
#pragma once

#include <linux/types.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup *cgroup;
    unsigned flags;
    struct cgroup_subsys_state *parent;
};

/* A cgroup begins with its `self`, so `self.parent` is also the address of its parent. */
struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_subsys_state *subsys[1];
};

struct css_set {
    struct cgroup_subsys_state *subsys[1];
};

typedef struct {
    int counter;
} atomic_t;

typedef struct {
    unsigned val;
} kuid_t;

struct signal_struct {
    atomic_t live;
    int nr_threads;
};

struct cred {
    kuid_t uid, euid;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct task_struct {
    unsigned ptrace;
    int exit_state;
    int pid, tgid;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    __u64 start_time;
    const struct cred *real_cred;
    char comm[16];
    struct signal_struct *signal;
    struct css_set *cgroups;
};

typedef struct {
    long a;
} local64_t;

struct perf_event {
    local64_t count;
};

struct bpf_event_entry {
    struct perf_event *event;
};

struct bpf_array {
    void *ptrs[1];
};
#pragma clang attribute pop

enum cgroup_subsys_id {
    perf_event_cgrp_id
};

enum {
    CSS_ONLINE = 1 << 1
};
