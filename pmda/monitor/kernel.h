/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The only way to the kernel's perf events. Each call returns a negative errno on failure. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "machine/target.h"

enum {
    NO_LEADER = -1
};

/* What a leader's read gives, in words; the members' counts follow in the order of opening. */
enum {
    READ_MEMBERS,
    READ_ENABLED,
    READ_RUNNING,
    READ_COUNTS
};

struct open_request {
    const struct encoding *encoding;
    int cpu;
    int leader; /* a leader starts disabled, and its siblings start and stop with it */
    const struct target *target;
    bool trial; /* only asks whether the group fits */
};

int kernel_open(const struct open_request *request);
int kernel_enable(int fd, bool on);
/* Returns the number of words read. A sibling gives one: its own count. */
long kernel_read(int fd, uint64_t *words, size_t most);
/* The slow part of closing a tracepoint is left for the caller to finish between requests. */
void kernel_close(int fd);
bool kernel_has_unfinished_close(void);
/* Finishes one. There must be one. */
void kernel_finish_close(void);
/* Raises the limit on open files as far as allowed, and returns it. */
size_t kernel_descriptor_limit(void);
/* The CPUs on which the NMI watchdog holds a counter, if it is on. */
struct idset kernel_watchdog_cpus(struct pool *pool);
