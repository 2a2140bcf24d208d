/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Arithmetic on what the BPF program has counted. */
#pragma once

#include <stddef.h>
#include <string.h>

#include "monitor/bpf_layout.h"

static inline size_t slot_size(size_t columns)
{
    return sizeof(struct slot) + columns * sizeof(struct event_sums);
}

static inline void slot_add(struct slot *to, const struct slot *from, size_t columns)
{
    to->is_used = 1;
    to->ran_ns += from->ran_ns;
    for (size_t i = 0; i < columns; i++)
        event_sums_add(&to->sums[i], &from->sums[i]);
}

static inline void slot_clear(struct slot *slot, size_t columns)
{
    memset(slot, 0, slot_size(columns));
}
