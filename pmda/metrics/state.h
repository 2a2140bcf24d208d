/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file that keeps the ids across restarts. Its format is in perfevent-internals(7). */
#pragma once

#include "metrics/ids.h"

struct state_file {
    const char *path;
    int read_error, write_error;
    bool damaged, too_new;
    size_t attempted; /* how many records there were at the last attempt to save */
};

/* Whatever is wrong with the file, the ids that could be read from it are used. */
void state_load(struct state_file *file, struct ids *ids);
/* Does nothing unless there are new records, or `again` and the last attempt failed. */
void state_save(struct state_file *file, struct ids *ids, bool again);
void state_report(const struct state_file *file, struct problems *problems);
