/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The agent's side of perfalloc. Taking a lock raises no event, but opening the file does, so the
 * lock is polled only while somebody has the file open.
 */
#pragma once

#include "common/problem.h"

/* A time that has long passed. */
#define LOCK_CHECK_NOW 1

struct lock_watch {
    const char *path, *name;
    struct problems *problems;
    int fd, notify_fd, file_watch;
    int opens; /* by others, as far as the events tell */
    bool paused, counting;
    bool is_unwatched; /* inotify was refused, so the lock is polled all the time */
    uint64_t check_at; /* 0 while it is watched and nobody has it open */
    /* Events wait until then, so that a user who opens the file in a loop cannot make us spin. */
    uint64_t ignore_until;
    uint64_t poll_fast_until; /* after the last event */
    uint64_t paused_at;
};

/* Creates the file if it can. Afterwards `paused` says whether the counters are already wanted. */
void lock_watch_open(struct lock_watch *watch, const char *path, struct problems *problems);
/* For when notify_fd is readable. */
void lock_watch_read(struct lock_watch *watch);
/* Returns true if `paused` has changed. */
bool lock_watch_check(struct lock_watch *watch);
/* Tells perfalloc that the counters are free. */
void lock_watch_confirm_pause(struct lock_watch *watch);
