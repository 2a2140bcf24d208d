/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Asks a holder to give the counters back, through a socket of its own. A signal could reach
 * another process that had got its pid, and would end the command that it runs.
 */
#pragma once

#include <stdbool.h>

#include "common/holders.h"

enum {
    NAME_LENGTH_MAX = 64
};

/* Unlike the agent, perfalloc can wait for a directory server to name the holder's user. */
const char *describe_holder(struct pool *pool, const struct holder *holder);
/* Returns the socket. Exits on failure. */
int release_listen(int *address);
/* Answers one request. True if its user or root sent it to this holder. `name` may be NULL. */
bool release_is_asked(int socket_fd, const char *name);
/* Releases the holders that have this name or pid, and waits for them. Returns the exit status. */
int release_holders(int lock_fd, const char *name_or_pid);
