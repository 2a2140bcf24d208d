/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Asks the kernel whether a group fits, by opening it without starting it. */
#pragma once

#include "plan/plan.h"

struct probe {
    struct pool pool;
    struct table answers;
    LIST(struct answer *) refusals;
    uint64_t deadline; /* past it, the answer to anything new is -ETIME */
    bool had_transient_error;
    bool ran_out_of_time;
    /* The last trial stays open, as the next one mostly adds a member to it. */
    struct {
        struct member_key key;
        int fd;
    } open[GROUP_MAX];
    size_t open_count;
    int open_cpu;
};

/* 0 if the members fit in one group, or else a negative errno. */
int probe_fits(struct probe *probe, const member_list *members, int cpu);
/* For hotplug: some drivers give ENOENT for a CPU that is going offline. NO_CPU means any. */
void probe_forget_refusals(struct probe *probe, int cpu);
/* Whether this process may open system-wide events at all. */
bool probe_has_privilege(int cpu);
/* Closes the last trial. */
void probe_close(struct probe *probe);
void probe_free(struct probe *probe);
