/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The only way to BPF: the program of attribute.bpf.c, and its maps. Each call that returns an int
 * returns a negative errno on failure. Nothing is pinned, so all of it goes when the agent does.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "monitor/bpf_layout.h"

enum {
    /* For the maps, the programs and their links, of a program and of the one that replaces it. */
    BPF_DESCRIPTORS = 60
};

/* The cgroups' slots come first, and the tasks' last one is the settings' `rest_slot`. */
struct bpf_request {
    uint32_t columns, cpus;
    uint32_t slots[SLOT_KINDS]; /* 0 for tasks if they are not counted */
    uint32_t by_thread;
};

struct bpf;

/* False if the agent was built without BPF. */
bool kernel_bpf_is_built(void);
/* The program follows births and deaths at once, but no CPU is active. `replaced` may be NULL. */
int kernel_bpf_load(const struct bpf_request *request, const struct bpf *replaced,
                    struct bpf **loaded);
/* On each CPU that awaits it, the program takes over from the one that it replaces. */
int kernel_bpf_take_charge(struct bpf *bpf);
void kernel_bpf_free(struct bpf *bpf);
/* Whether the program runs at switches and moves. It does not, until this is called. */
int kernel_bpf_attach(struct bpf *bpf, bool is_attached);

/* With -1, the column has no event. Until then the map keeps it open, and so counting. */
int kernel_bpf_set_event(struct bpf *bpf, int cpu, unsigned column, int fd);
/* Runs on_flush(), which takes one interrupt. -ENXIO if the CPU is offline. */
int kernel_bpf_flush(struct bpf *bpf, struct flush_request request);
struct cpu_state *kernel_bpf_cpu(struct bpf *bpf, int cpu);
/* Once no CPU has that generation, the caller may read and empty it. */
struct slot *kernel_bpf_slot(struct bpf *bpf, unsigned generation, uint32_t slot);
volatile struct program_variables *kernel_bpf_variables(struct bpf *bpf);

typedef void notice_visitor(void *state, const struct notice *notice);

/* It becomes readable when the notices should not wait for the next request. */
int kernel_bpf_notices_fd(const struct bpf *bpf);
void kernel_bpf_read_notices(struct bpf *bpf, notice_visitor *visit, void *state);

/* Gives a cgroup a slot. NO_SLOT if none is free, or if the program has just found it by itself. */
uint32_t kernel_bpf_add_cgroup(struct bpf *bpf, uint64_t id, bool is_known);
/* From now on the cgroup is counted in those above it. */
void kernel_bpf_skip_cgroup(struct bpf *bpf, uint64_t id);
bool kernel_bpf_knows(struct bpf *bpf, enum slot_kind kind, uint64_t id);
void kernel_bpf_forget(struct bpf *bpf, enum slot_kind kind, uint64_t id);
/* Every CPU must have been flushed since the program last gave the slot to anyone. */
void kernel_bpf_free_slot(struct bpf *bpf, uint32_t slot);
