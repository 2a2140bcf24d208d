/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The lock file through which perfalloc pauses the agent. Each byte is a flag that is raised by
 * holding a read lock on it, so that no user can keep another from raising one.
 */
#pragma once

#include <stdbool.h>

enum perflock_byte {
    PERFLOCK_WANTED,   /* somebody wants the counters; stock's protocol is this byte alone */
    PERFLOCK_COUNTING, /* the agent may be using them */
    PERFLOCK_ANSWERS,  /* the agent is one that keeps PERFLOCK_COUNTING up to date */
};

/* Returns 0 or a negative errno. The lock belongs to the open file, so it survives a fork. */
int perflock_set(int fd, enum perflock_byte byte, bool raised);
/* Whether anybody else has raised the flag. */
bool perflock_is_raised(int fd, enum perflock_byte byte);
