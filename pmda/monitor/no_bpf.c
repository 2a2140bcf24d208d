/* SPDX-License-Identifier: GPL-2.0-or-later */
/* In place of bpf.c, for a build without BPF. Nothing loads, so the rest is not reached. */
#include "monitor/bpf.h"

#include <errno.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

#define NOT_REACHED(declaration)                                                                   \
    declaration                                                                                    \
    {                                                                                              \
        abort();                                                                                   \
    }

bool kernel_bpf_is_built(void)
{
    return false;
}

int kernel_bpf_load(const struct bpf_request *request, const struct bpf *replaced,
                    struct bpf **loaded)
{
    return -ENOSYS;
}

NOT_REACHED(int kernel_bpf_take_charge(struct bpf *bpf))
NOT_REACHED(void kernel_bpf_free(struct bpf *bpf))
NOT_REACHED(int kernel_bpf_attach(struct bpf *bpf, bool is_attached))
NOT_REACHED(int kernel_bpf_set_event(struct bpf *bpf, int cpu, unsigned column, int fd))
NOT_REACHED(int kernel_bpf_flush(struct bpf *bpf, struct flush_request request))
NOT_REACHED(struct cpu_state *kernel_bpf_cpu(struct bpf *bpf, int cpu))
NOT_REACHED(struct slot *kernel_bpf_slot(struct bpf *bpf, unsigned generation, uint32_t slot))
NOT_REACHED(volatile struct program_variables *kernel_bpf_variables(struct bpf *bpf))
NOT_REACHED(int kernel_bpf_notices_fd(const struct bpf *bpf))
NOT_REACHED(void kernel_bpf_read_notices(struct bpf *bpf, notice_visitor *visit, void *state))
NOT_REACHED(uint32_t kernel_bpf_add_cgroup(struct bpf *bpf, uint64_t id, bool is_known))
NOT_REACHED(void kernel_bpf_skip_cgroup(struct bpf *bpf, uint64_t id))
NOT_REACHED(bool kernel_bpf_knows(struct bpf *bpf, enum slot_kind kind, uint64_t id))
NOT_REACHED(void kernel_bpf_forget(struct bpf *bpf, enum slot_kind kind, uint64_t id))
NOT_REACHED(void kernel_bpf_free_slot(struct bpf *bpf, uint32_t slot))

/* NOLINTEND(misc-unused-parameters) */
