/* SPDX-License-Identifier: GPL-2.0-or-later */
/* In place of bpf.c, for a build without clang or libbpf. Nothing loads, so the rest is not
 * reached.
 */
#include "monitor/bpf.h"

#include <errno.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

bool kernel_bpf_is_built(void)
{
    return false;
}

int kernel_bpf_load(const struct bpf_request *request, struct bpf **bpf,
                    struct bpf_features *features)
{
    return -ENOSYS;
}

void kernel_bpf_free(struct bpf *bpf)
{
}

int kernel_bpf_attach(struct bpf *bpf, int cpu)
{
    abort();
}

void kernel_bpf_detach(struct bpf *bpf, int cpu)
{
    abort();
}

int kernel_bpf_set_event(struct bpf *bpf, int cpu, unsigned column, int fd)
{
    abort();
}

int kernel_bpf_flush(struct bpf *bpf, int cpu, unsigned generation)
{
    abort();
}

const struct cpu_state *kernel_bpf_cpu(const struct bpf *bpf, int cpu)
{
    abort();
}

struct cgroup_row *kernel_bpf_row(struct bpf *bpf, unsigned generation, uint32_t row)
{
    abort();
}

int kernel_bpf_news_fd(const struct bpf *bpf)
{
    abort();
}

void kernel_bpf_read_news(struct bpf *bpf, bpf_news_visitor *visit, void *state)
{
    abort();
}

struct program_variables kernel_bpf_variables(const struct bpf *bpf)
{
    abort();
}

uint32_t kernel_bpf_reserve(struct bpf *bpf, uint64_t id)
{
    abort();
}

void kernel_bpf_forget(struct bpf *bpf, uint64_t id)
{
    abort();
}

void kernel_bpf_free_row(struct bpf *bpf, uint32_t row)
{
    abort();
}

/* NOLINTEND(misc-unused-parameters) */
