/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/agent.h"

#include <malloc.h>

#include "metrics/access.h"
#include "metrics/removed.h"
#include "metrics/reply_timer.h"

static bool is_catalog_current(const struct agent *agent)
{
    return agent->catalog && agent->revision == collector_revision(agent->collector) &&
           agent->daemon_problems_served == agent->daemon_problems.list.count;
}

void agent_sync(struct agent *agent)
{
    struct catalog *old = agent->catalog;
    bool has_reloaded;

    if (is_catalog_current(agent))
        return;
    has_reloaded = agent->log.reloads != collector_status(agent->collector).reloads;
    agent->revision = collector_revision(agent->collector);
    agent->catalog =
        catalog_build(agent->collector, (struct numbering){agent->pcp_domain, &agent->ids, old,
                                                           &agent->removed_instances});
    removed_prepare(&agent->ids, agent->catalog);
    /* New ids are saved before any client can learn of them. */
    state_save(&agent->state, &agent->ids, has_reloaded);
    state_report(&agent->state, &agent->catalog->problems);
    problems_merge(&agent->catalog->problems, &agent->daemon_problems);
    agent->daemon_problems_served = agent->daemon_problems.list.count;
    catalog_finish(agent->catalog);
    if (old)
        removed_instances_update(&agent->removed_instances, old, agent->catalog);
    list_each (client, &agent->clients)
        client_leave_catalog(client, old);
    if (old && old->signature != agent->catalog->signature)
        agent->names_changed = true;
    agent_log(agent, old);
    catalog_free(old);
    /* Planning needs more memory than its result, and the next plan may be months away. */
    malloc_trim(0);
}

int agent_read_config(struct agent *agent)
{
    int error = collector_reload(agent->collector);

    agent_sync(agent);
    return error;
}

void agent_reload(struct agent *agent)
{
    struct reply_timer timer;

    reply_timer_start_between(&timer, agent->dispatch);
    agent_read_config(agent);
    reply_timer_stop(&timer);
}

void agent_pause(struct agent *agent, bool paused)
{
    if (!paused)
        agent->pauses++;
    collector_pause(agent->collector, paused);
}

bool agent_needs_hold(struct agent *agent)
{
    if (agent->catalog->has_private_metrics && !access_is_root(agent->client))
        return true;
    if (agent->hold.ends_at)
        collector_poll(agent->collector);
    return false;
}

void agent_free(struct agent *agent)
{
    free(agent->help);
    pool_free(&agent->pause.pool);
    pool_free(&agent->reply.pool);
    list_each (client, &agent->clients)
        client_free(client, agent->collector);
    hold_free(&agent->hold, agent->collector);
    removed_instances_free(&agent->removed_instances);
    catalog_free(agent->catalog);
    ids_free(&agent->ids);
    collector_free(agent->collector);
    pool_free(&agent->pool);
}
