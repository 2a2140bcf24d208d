/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The lock file through which perfalloc pauses the agent. Each byte is a flag, which is set by
 * holding a read lock on it. Read locks are shared, so no user can keep another from setting one.
 */
#pragma once

#include <stdbool.h>

enum perflock_byte {
    PERFLOCK_WANTED,        /* somebody wants the counters; stock uses only this byte */
    PERFLOCK_COUNTING,      /* the agent may be using them */
    PERFLOCK_ACKNOWLEDGES,  /* the agent is one that keeps PERFLOCK_COUNTING up to date */
    PERFLOCK_HOLDERS = 1024 /* and on: see holders.h */
};

/* Returns 0 or a negative errno. The lock belongs to the open file, so it survives a fork. */
int perflock_set(int fd, enum perflock_byte byte, bool set);
/* Whether anybody else has set the flag. */
bool perflock_is_set(int fd, enum perflock_byte byte);
