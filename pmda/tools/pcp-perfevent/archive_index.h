/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What an archive's .index file says of it; see LOGARCHIVE(5). To say as much, libpcp would load
 * all the metadata and unpack both ends of the values.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/pool.h"

struct archive_index {
    const char *host;   /* sanitized */
    int64_t start;      /* in nanoseconds since the epoch */
    int64_t last_entry; /* likewise; INT64_MAX if the values are seen to go on after it */
};

/* False if there is no such index. */
bool archive_index_read(struct pool *pool, const char *archive, struct archive_index *index);

/* The time that begins at these words of an archive's file. */
int64_t archive_time_at(const uint32_t *words, bool is_version_2);
