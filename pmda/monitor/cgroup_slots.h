/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Follows the cgroups that the BPF program knows of, decides which keep their slots, and adds each
 * slot's counts to the rows of its cgroup and of those above it.
 */
#pragma once

#include "monitor/bpf.h"
#include "monitor/cgroup_rows.h"

struct cgroup_slots {
    /* The caller sets these, and zeroes the rest. */
    struct bpf *bpf;
    struct cgroup_rows *table;
    const column_list *columns; /* in step with the program's */
    uint32_t slot_count;

    struct pool pool;
    TAILQ_HEAD(, cgroup_node) nodes;
    struct table by_id;
    struct cgroup_node **owners; /* by slot */
    uint32_t slots_reached;
    LIST(struct cgroup_node *) touched;
    /*
     * A CPU's cache may still hold the slots of these two, so they wait for a drain. The drain that
     * is under way covers only as many as there were when it began.
     */
    LIST(uint32_t) released;
    LIST(struct cgroup_node *) removed;
    size_t released_before_drain, removed_before_drain;
    LIST(uint64_t) lacking; /* the ids of cgroups that are admitted, and have no slot */
    bool needs_flush;       /* a CPU's cache may not know of a cgroup's new slot */
    uint64_t unsent;        /* the program's count, when it was last acted on */
    uint64_t overflows;     /* the caller takes them from here */
};

void cgroup_slots_init(struct cgroup_slots *slots);
void cgroup_slots_free(struct cgroup_slots *slots);

/* Gives slots to the rows that a scan has found, or that a reload has admitted. */
void cgroup_slots_adopt_rows(struct cgroup_slots *slots);
void cgroup_slots_take_notice(struct cgroup_slots *slots, const struct notice *notice);
/* NULL if the cgroup is unknown, or is outside the agent's part of the hierarchy. */
const char *cgroup_slots_path(const struct cgroup_slots *slots, uint64_t id);

/* Whether so many slots are waiting to be freed, or rows to be checked, that a drain is due. */
bool cgroup_slots_need_drain(const struct cgroup_slots *slots);
/* Call the first before the CPUs are flushed, and the second after, with their old generation. */
void cgroup_slots_begin_drain(struct cgroup_slots *slots);
void cgroup_slots_drain(struct cgroup_slots *slots, unsigned generation, uint64_t now);
