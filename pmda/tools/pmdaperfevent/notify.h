/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads inotify events without blocking, and only so many at a time. */
#pragma once

#include <sys/inotify.h>

typedef void notify_visitor(void *state, const struct inotify_event *event);

void notify_drain(int fd, notify_visitor *visit, void *state);
