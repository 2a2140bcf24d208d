/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which rows a client may see. A process's counts can tell what its user is doing. */
#pragma once

#include "collector/row_sum.h"
#include "metrics/client.h"

/* Takes one of the attributes that pmcd passes on when a client connects. */
void access_take_attribute(struct client *client, int kind, const char *value, int length);
/* Whether the client may be pmlogger, as any client of another host may. */
bool access_may_be_logger(const struct client *client);
/* False for a pmproxy that runs as root. */
bool access_is_root(struct client *client);
/* Narrows the selection to the rows of the indom that the client may see. */
struct selection access_narrow(struct client *client, const struct indom *indom,
                               struct selection selection);

static inline bool access_allows(struct selection selection, const struct row *row)
{
    return selection.access == ACCESS_ALL_ROWS ||
           (selection.access == ACCESS_OWN_ROWS && row->owner == selection.owner) ||
           (selection.access == ACCESS_NO_THREADS &&
            ((const struct task_row *)row)->task.unit != TASK_THREAD);
}

static inline bool access_allows_any(struct selection selection)
{
    return selection.access != ACCESS_NO_ROWS && selection.access != ACCESS_DENIED;
}
