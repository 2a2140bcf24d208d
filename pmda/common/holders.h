/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Who has asked for the counters. Each perfalloc holds a classic lock on a byte of its own, for
 * which the kernel tells others its pid. So no holder can pose as another, or outlast its process.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

#include "common/pool.h"

enum {
    HOLDERS_MAX = 64,
    HOLDER_ADDRESSES = 1 << 20,
    NO_SOCKET = -1
};

struct holder {
    pid_t pid;   /* 0 if it is not known */
    int address; /* of the socket that releases it; NO_SOCKET unless it is our perfalloc */
};

typedef LIST(struct holder) holder_list;

/* Returns 0 or a negative errno. The lock does not survive a fork. */
int holder_register(int fd, int address);
/* The first HOLDERS_MAX. Of those that are not our perfalloc, the kernel shows one at most. */
holder_list holders_find(struct pool *pool, int fd);
/* When its process started, or 0 if that cannot be seen. */
time_t holder_since(const struct holder *holder);

/* NULL if the name is not known. */
typedef const char *user_lookup(struct pool *pool, unsigned long uid);

/* "pid 4711 of alice since 2026-03-01 14:05:09: perfalloc -d -n job42" */
const char *holder_describe(struct pool *pool, const struct holder *holder, user_lookup *name_of);
