/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says how far long work has come, if the standard error is a terminal. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *work;
    uint64_t due; /* when to write next */
    int width;    /* of what stands on the line */
};

struct progress progress_begin(const char *work);
/* Cheap enough to call for each record. */
void progress_show(struct progress *progress, double share);
/* Blanks the line. */
void progress_end(struct progress *progress);
