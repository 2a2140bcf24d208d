/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Counts cgroups with BPF: the system-wide groups count, and a program says for whom. Each event is
 * a column, and each cgroup gets a counter for it that is the sum over the CPUs.
 */
#pragma once

#include "monitor/cgroup_tree.h"
#include "monitor/group.h"

struct monitor;

struct attribution {
    struct bpf_request request; /* the caller sets it before a plan, all but the columns */
    int error;                  /* errno, if the program could not be loaded for the last plan */
    struct bpf_features features;

    struct bpf *bpf; /* NULL while nothing is attributed */
    struct bpf *replaced;
    uint64_t layout_id; /* of the request and the columns */
    struct cgroup_tree tree;
    struct pool pool;       /* of the next three, until the program is replaced */
    struct group **columns; /* for each, what stands in for the group of its counters */
    struct source *sources; /* by CPU and column */
    struct attributed_cpu *cpus;
    unsigned column_count, cpu_count, cpus_attached, generation;

    struct account *accounts; /* in the pool of the monitor's plan */
    size_t account_count;
    bool states_changed;
    uint64_t read_at;
    uint64_t skipped_switches;
    uint64_t overflows;  /* how often a cgroup could not be counted by itself */
    bool has_overflowed; /* since the program was loaded, or the config */
};

/* Before the monitor takes a plan. */
void attribution_prepare(struct monitor *monitor, const struct plan *plan);
/* After it has. `accounts` has the counters that the plan wants. */
void attribution_apply(struct monitor *monitor, const struct plan *plan, struct account *accounts);
/* Follows the CPU's groups. Call it after one starts or stops, and before one is closed. */
void attribution_update_cpu(struct monitor *monitor, int cpu);
/* Brings every cgroup's counters up to date, and adds the groups that seem unwell to the batch. */
void attribution_read(struct monitor *monitor);
void attribution_free(struct attribution *attribution);

/* Around a scan for cgroups; see cgroup_tree_offer(). A plan may come between them. */
target_list attribution_new_cgroups(struct attribution *attribution, struct pool *pool,
                                    uint64_t root);
void attribution_end_scan(struct monitor *monitor);
void attribution_read_news(struct monitor *monitor);
/* Whether so many cgroups are new that they should be looked at, though none may be wanted. */
bool attribution_needs_scan(const struct attribution *attribution);
