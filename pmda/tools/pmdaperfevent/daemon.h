/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent, and the watches on everything that can wake it. */
#pragma once

#include "metrics/agent.h"
#include "tools/pmdaperfevent/cgroup_watch.h"
#include "tools/pmdaperfevent/lock_watch.h"

struct daemon {
    pmdaInterface dispatch;
    struct agent agent;
    struct lock_watch lock;
    struct cgroup_watch cgroups;
    int signal_fd, hotplug_fd, cpu_list_fd;
    uint64_t yielding_since; /* since when due work has waited for pmcd's requests, or 0 */
    uint64_t polled_at;      /* see polling.h */
};
