/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds pmlogger's samplings in the current archive. Times are nanoseconds since the epoch. */
#pragma once

#include "common/clock.h"
#include "common/table.h"
#include "tools/pcp-perfevent/client.h"

/* Records further apart than this are never taken for one sampling. */
#define SPREAD_MAX ((int64_t)(2 * SECOND))

/* pmlogger may write what it samples at one time as several records, some milliseconds apart. */
struct sampling {
    int64_t time;        /* of the record that was found */
    int64_t first, last; /* the records between these times belong with it */
    size_t member;       /* which of several archives it is in; the caller sets it */
};

/* As client_window(), but a start that is before the logging stays where it is. */
struct time_span archive_window(const struct invocation *invocation, struct time_span logged);

/* `mode` is PM_MODE_FORW or PM_MODE_BACK. */
void archive_seek(int mode, int64_t time);
/* The next record, for pmFreeResult(); NULL if there is none. */
pmResult *archive_read(void);
/* Finds the nearest record, from a time on or back, that has one of the table's PMIDs. */
bool archive_find_sampling(const struct table *pmids, int mode, int64_t from,
                           struct sampling *sampling);
/* Whether pmlogger was stopped, or lost an agent, between the two times. */
bool archive_has_gap(int64_t from, int64_t to);
