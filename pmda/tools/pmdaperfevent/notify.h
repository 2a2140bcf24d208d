/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads inotify events without blocking, and only so many at a time. */
#pragma once

#include <sys/inotify.h>

typedef void notify_visitor(void *state, const struct inotify_event *event);

void notify_drain(int fd, notify_visitor *visit, void *state);
/* What to do about an errno from inotify_init1() or inotify_add_watch(). */
const char *notify_cure(int error);
