/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/pause.h"

#include <sys/param.h>

#include "common/text.h"
#include "machine/users.h"
#include "metrics/agent.h"

/* NULL if it is new. */
static const char *known_line(const struct pause_record *pause, const struct holder *holder)
{
    list_each (known, &pause->holders)
        if (known->pid == holder->pid && known->address == holder->address)
            return pause->lines.at[known - pause->holders.at];
    return NULL;
}

uint64_t pause_seconds(const struct pause_record *pause)
{
    return pause->holders.count ? (uint64_t)MAX(time(NULL) - pause->began, 0) : 0;
}

void pause_update(struct agent *agent, int fd)
{
    struct pause_record *old = &agent->pause, fresh = {.has_counted = old->has_counted || fd < 0};

    if (fd >= 0)
        fresh.holders = holders_find(&fresh.pool, fd);
    /* The last holder has just gone, and the agent is about to notice. */
    if (fd >= 0 && !fresh.holders.count)
        return;
    fresh.began = old->holders.count ? old->began : time(NULL);
    list_each (holder, &fresh.holders) {
        const char *line = known_line(old, holder);

        list_add(&fresh.pool, &fresh.lines,
                 line ? pool_copy(&fresh.pool, line)
                      : holder_describe(&fresh.pool, holder, user_name));
        if (!line && log_allows(&agent->log.pauses))
            pmNotifyErr(LOG_INFO, "paused for %s", *list_last(&fresh.lines));
        if (!line && !fresh.has_counted)
            fresh.began = MIN(fresh.began, holder_since(holder) ?: fresh.began);
    }
    if (fd < 0 && old->holders.count && log_allows(&agent->log.pauses))
        pmNotifyErr(LOG_INFO, "counting again, after a pause of %llu s",
                    (unsigned long long)pause_seconds(old));
    fresh.text = text_join(&fresh.pool, &fresh.lines, "\n", SIZE_MAX);
    pool_free(&old->pool);
    *old = fresh;
}
