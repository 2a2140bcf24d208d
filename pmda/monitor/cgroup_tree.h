/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The cgroups that the BPF program has seen. It adds what each has counted to those above it, and
 * gives the rows of idle ones back.
 */
#pragma once

#include "machine/target.h"
#include "monitor/bpf.h"

/* The counters of one path. Cgroups that have it one after another share them. */
struct account {
    const struct target *target;
    struct counter **counters; /* by column; NULL for an event that it does not have */
    uint64_t credited_at;
    bool has_missed_time;
    bool is_incomplete; /* the program could not count it by itself */
};

typedef void account_crediter(void *state, struct account *account,
                              const struct event_reading *increases);

struct cgroup_tree {
    struct bpf *bpf;
    unsigned columns;
    account_crediter *credit;
    void *state;

    struct pool pool; /* of the next three, which are made anew when cgroups are removed */
    LIST(struct cgroup_node *) nodes, touched;
    struct table by_id;

    struct row_use *rows; /* by row */
    uint32_t row_count, rows_used, rows_reached;
    uint64_t drains;
    struct program_variables seen; /* when the news was last read */
    size_t unoffered;
    uint64_t overflows;    /* how often a cgroup could not be counted by itself */
    bool has_seen_a_move;  /* of a running task, whose CPU should be flushed at once */
    bool accounts_changed; /* in whether they are incomplete */
};

/* The caller sets the first four fields, and zeroes the rest. */
void cgroup_tree_init(struct cgroup_tree *tree, uint32_t rows);
void cgroup_tree_free(struct cgroup_tree *tree);

void cgroup_tree_read_news(struct cgroup_tree *tree);
/* Credits the accounts with a generation of rows, which no CPU may be adding to. */
void cgroup_tree_drain(struct cgroup_tree *tree, unsigned generation);
bool cgroup_tree_is_half_full(const struct cgroup_tree *tree);
bool cgroup_tree_is_short_of_rows(const struct cgroup_tree *tree);
/* Call it just after a drain. Returns true if the next one will free some rows. */
bool cgroup_tree_forget_idle(struct cgroup_tree *tree);

/*
 * Lists the cgroups that are new since the last call, with their paths from the root that has this
 * id. Their counts are kept until cgroup_tree_bind(), in case they should be wanted.
 */
target_list cgroup_tree_offer(struct cgroup_tree *tree, struct pool *pool, uint64_t root);
/* Takes the accounts, by their targets' names. They must last until the next call. */
void cgroup_tree_bind(struct cgroup_tree *tree, struct account *accounts, size_t count);
