/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Compiled against the lab's kernel, it has the BTF of all that the agent's BPF program reads. */
#include <linux/cgroup.h>

#include "kernel/sched/sched.h"

struct cgroup cgroup;
struct css_set css_set;
struct kernfs_node kernfs_node;
struct rq rq;
struct signal_struct signal_struct;
struct task_struct task_struct;
enum cgroup_subsys_id cgroup_subsys_id;
