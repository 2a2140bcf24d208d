/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the kernel is asked to count: the part of perf_event_attr that tells events apart. */
#pragma once

#include <stdint.h>

enum {
    CONFIG_WORDS = 4
};

enum encoding_flag {
    EXCLUDE_USER = 1 << 0,
    EXCLUDE_KERNEL = 1 << 1,
    EXCLUDE_HV = 1 << 2,
    EXCLUDE_IDLE = 1 << 3,
    EXCLUDE_HOST = 1 << 4,
    EXCLUDE_GUEST = 1 << 5,
    EXCLUDE_ANY = (1 << 6) - 1,
    ENCODING_PINNED = 1 << 6,
    ENCODING_EXCLUSIVE = 1 << 7,
};

/* It has no padding, so it can be compared and hashed as bytes. */
struct encoding {
    uint32_t type;
    uint16_t flags;
    uint16_t precision;
    uint64_t config[CONFIG_WORDS];
    union {
        uint64_t filter_word; /* so that a 32-bit pointer leaves no padding */
        const char *filter;   /* a tracepoint's, from tracefs_keep_filter(); or NULL */
    };
};
