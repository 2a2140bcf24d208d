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
    /* For the maps, the programs and their links, beside one for each CPU. */
    BPF_DESCRIPTORS = 20
};

struct bpf_request {
    unsigned columns, cpus, rows;
    bool is_v1;
    bool may_run_anywhere; /* following a task that is moved takes a tracepoint, on every CPU */
};

struct bpf_features {
    bool has_names, follows_moves;
};

struct bpf;

/* False if the agent was built without clang or libbpf. */
bool kernel_bpf_is_built(void);
int kernel_bpf_load(const struct bpf_request *request, struct bpf **bpf,
                    struct bpf_features *features);
/* It may be NULL. */
void kernel_bpf_free(struct bpf *bpf);

/* Runs the program at the CPU's switches. Call it again after the CPU has been offline. */
int kernel_bpf_attach(struct bpf *bpf, int cpu);
void kernel_bpf_detach(struct bpf *bpf, int cpu);
/* With -1, the column has no event. Until then the map keeps it open, and so counting. */
int kernel_bpf_set_event(struct bpf *bpf, int cpu, unsigned column, int fd);
/* Moves all that the CPU has counted to its rows, and gives it a generation. One interrupt. */
int kernel_bpf_flush(struct bpf *bpf, int cpu, unsigned generation);
const struct cpu_state *kernel_bpf_cpu(const struct bpf *bpf, int cpu);
/* Once no CPU has that generation, the caller may read and empty it. */
struct cgroup_row *kernel_bpf_row(struct bpf *bpf, unsigned generation, uint32_t row);

typedef void bpf_news_visitor(void *state, const struct cgroup_news *news);

/* It becomes readable when much news is waiting, or news of a move. */
int kernel_bpf_news_fd(const struct bpf *bpf);
void kernel_bpf_read_news(struct bpf *bpf, bpf_news_visitor *visit, void *state);
struct program_variables kernel_bpf_variables(const struct bpf *bpf);

/* A row for a cgroup that has not run yet. NO_ROW if none is free, or it has just got its own. */
uint32_t kernel_bpf_reserve(struct bpf *bpf, uint64_t id);
/* The cgroup is news again if it runs. Its row may be in use until the next flush of each CPU. */
void kernel_bpf_forget(struct bpf *bpf, uint64_t id);
void kernel_bpf_free_row(struct bpf *bpf, uint32_t row);
