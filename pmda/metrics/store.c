/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/store.h"

#include <sys/param.h>

#include "metrics/access.h"
#include "metrics/builtin.h"
#include "metrics/reply_timer.h"

void agent_update_demand(struct agent *agent)
{
    enum demand highest = DEMAND_NONE;

    list_each (client, &agent->clients)
        highest = MAX(highest, client->demand);
    collector_demand(agent->collector, highest);
}

/* If the answer was "Try again", a later store of 0 gets the result. */
static int reload_in_time(struct agent *agent)
{
    struct reply_timer timer;
    int error;

    reply_timer_start(&timer, agent->dispatch);
    error = agent_read_config(agent);
    if (reply_timer_stop(&timer))
        agent->late_reload_error = error;
    return error;
}

static int take_late_reload_error(struct agent *agent)
{
    int error = agent->late_reload_error;

    agent->late_reload_error = 0;
    return error;
}

/* On a starved machine, loading the BPF program can outlast pmcd's patience. */
static void apply_demand_in_time(struct agent *agent)
{
    struct reply_timer timer;

    reply_timer_start(&timer, agent->dispatch);
    agent_update_demand(agent);
    agent_sync(agent);
    reply_timer_stop(&timer);
}

/* The tasks' metrics exist when the store returns. After "Try again" the demand stands. */
static int demand_tasks(struct agent *agent, int demand)
{
    if (demand < DEMAND_NONE || demand > DEMAND_THREADS)
        return PM_ERR_BADSTORE;
    if (demand != DEMAND_NONE && collector_why_no_bpf(agent->collector))
        return -EOPNOTSUPP;
    agent->client->demand = (enum demand)demand;
    apply_demand_in_time(agent);
    if (demand == DEMAND_NONE || !collector_why_no_bpf(agent->collector))
        return 0;
    /* The program has failed to load, so no demand can be met, and agent->client may be another by
     * now. */
    list_each (client, &agent->clients)
        client->demand = DEMAND_NONE;
    collector_demand(agent->collector, DEMAND_NONE);
    return -EOPNOTSUPP;
}

static bool is_called(const struct agent *agent, const pmValueSet *set, const char *name)
{
    pmID pmid;

    return catalog_pmid(agent->catalog, name, &pmid) == 0 && set->pmid == pmid;
}

/* pmcd lets any local user store, so the check is the agent's to make. */
int agent_store(struct agent *agent, const pmdaResult *request)
{
    pmValueSet *const *sets = request->vset;
    bool reloads = false;

    if (!access_is_root(agent->client))
        return PM_ERR_PERMISSION;
    for (int i = 0; i < request->numpmid; i++) {
        bool is_demand = is_called(agent, sets[i], TASKS_METRIC);

        if (!is_demand && !is_called(agent, sets[i], RELOAD_METRIC))
            return PM_ERR_PERMISSION;
        if (sets[i]->numval != 1 || sets[i]->valfmt != PM_VAL_INSITU ||
            (is_demand && request->numpmid > 1))
            return PM_ERR_BADSTORE;
        if (is_demand)
            return demand_tasks(agent, sets[i]->vlist[0].value.lval);
        reloads |= sets[i]->vlist[0].value.lval != 0;
    }
    return reloads ? reload_in_time(agent) : take_late_reload_error(agent);
}
