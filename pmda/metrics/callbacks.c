/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The glue between libpcp_pmda and the agent. */
#include "metrics/agent.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"
#include "metrics/access.h"
#include "metrics/builtin.h"
#include "metrics/formula.h"
#include "metrics/instances.h"
#include "metrics/removed.h"
#include "metrics/reply_timer.h"

enum {
    CONTEXTS_MAX = 1 << 16
};

/* The callback for a context's end is given nothing else to find the agent by. */
static struct agent *the_agent;

/* Sets agent->client. A new client need not see active == 0 for pauses that ended before it came.
 */
static struct agent *agent_for(const pmdaExt *pmda)
{
    struct agent *agent = the_agent;
    size_t context =
        (size_t)pmda->e_context < CONTEXTS_MAX ? (size_t)pmda->e_context : CONTEXTS_MAX;

    while (agent->clients.count <= context)
        list_add(&agent->pool, &agent->clients, {0});
    agent->client = &agent->clients.at[context];
    if (!agent->client->known || context == CONTEXTS_MAX) {
        client_free(agent->client, agent->collector);
        *agent->client = (struct client){.known = true, .pauses_seen = agent->pauses};
    }
    return agent;
}

static enum demand highest_demand(const struct agent *agent)
{
    enum demand highest = DEMAND_NONE;

    list_each (client, &agent->clients)
        highest = MAX(highest, client->demand);
    return highest;
}

static void end_context(int context)
{
    if ((size_t)context >= the_agent->clients.count)
        return;
    client_free(&the_agent->clients.at[context], the_agent->collector);
    collector_demand(the_agent->collector, highest_demand(the_agent));
}

static int attribute(int context, int kind, const char *value, int length, pmdaExt *pmda)
{
    (void)context;
    access_take_attribute(agent_for(pmda)->client, kind, value, length);
    return 0;
}

static int profile(pmProfile *received, pmdaExt *pmda)
{
    profile_set(&agent_for(pmda)->profile, received);
    return pmdaProfile(received, pmda);
}

/*
 * pmcd learns of changes from flags in a result's timestamp. How they are stored there differs
 * between PCP versions and byte orders, so libpcp_pmda stores them, in a result that it makes for
 * no metric.
 */
static bool flag_changed_names(pmdaResult *result, pmdaExt *pmda)
{
    pmID none = PM_ID_NULL;
    pmdaResult *flagged;

    pmdaExtSetFlags(pmda, PMDA_EXT_NAMES_CHANGE | PMDA_EXT_LABEL_CHANGE);
    if (pmdaFetch(1, &none, &flagged, pmda) < 0)
        return false;
    result->timestamp = flagged->timestamp;
    free(flagged->vset[0]);
    return true;
}

static int fetch(int count, pmID *pmids, pmdaResult **result, pmdaExt *pmda)
{
    struct agent *agent = agent_for(pmda);
    int error = agent_fetch(agent, count, pmids, result);

    if (!error && agent->names_changed && flag_changed_names(*result, pmda))
        agent->names_changed = false;
    return error;
}

/* libpcp_pmda calls this to free a result. The reply has been sent, so no client waits for it. */
static void after_fetch(pmdaResult *result)
{
    (void)result;
    client_fetched(the_agent->client, the_agent->catalog);
    collector_fetched(the_agent->collector);
}

/* A listing is never refused and never waits, since pmlogger exits if one fails. */
static void add_visible_rows(struct agent *agent, struct indom *copy, struct pool *pool,
                             uint64_t since)
{
    uint64_t at = agent_needs_hold(agent) ? hold_time(&agent->hold, agent->collector) : NEVER;

    indom_add_rows(copy, pool, access_narrow(agent->client, copy, (struct selection){.all = true}),
                   MIN(since, at), at);
}

/*
 * The indom as this client should see it: if it has changed since the client's fetch, with the
 * instances that were in that result. One that is no longer in use is empty. NULL if there never
 * was one.
 */
static const struct indom *known_indom(struct agent *agent, struct pool *pool, pmInDom id)
{
    const struct indom *current = catalog_indom(agent->catalog, id);
    bool is_late = client_is_late(agent->client, id, current);
    struct indom *copy;

    if (current && !is_late && !current->rows)
        return current;
    if (!current && ((int)pmInDom_domain(id) != agent->pcp_domain ||
                     !ids_name(&agent->ids, ID_INDOM, pmInDom_serial(id))))
        return NULL;
    copy = pool_new(pool, struct indom);
    *copy = current ? *current : (struct indom){.id = id};
    copy->instances = (__typeof__(copy->instances)){0};
    for (size_t i = 0; current && i < current->instances.count; i++)
        list_add(pool, &copy->instances, current->instances.at[i]);
    if (copy->rows)
        add_visible_rows(agent, copy, pool, is_late ? agent->client->fetched_at : NEVER);
    else if (is_late)
        removed_instances_add_to(&agent->removed_instances, agent->client->fetched_at, pool, copy);
    return copy;
}

static int describe(pmID pmid, pmDesc *desc, pmdaExt *pmda)
{
    const struct agent *agent = agent_for(pmda);
    const struct metric *metric = catalog_metric(agent->catalog, pmid);

    if (!metric)
        return removed_descriptor(&agent->ids, pmid, desc) ? 0 : PM_ERR_PMID;
    *desc = metric->desc;
    return 0;
}

static int instances(pmInDom ident, int id, char *name, pmInResult **result, pmdaExt *pmda)
{
    struct agent *agent = agent_for(pmda);
    struct pool scratch = {0};
    const struct indom *indom = known_indom(agent, &scratch, ident);
    int error = indom ? indom_instances(indom, id, name, result) : PM_ERR_INDOM;

    if (!error && id == (int)PM_IN_NULL && !name)
        client_listed(agent->client, indom);
    pool_free(&scratch);
    return error;
}

static int text(int ident, int type, char **buffer, pmdaExt *pmda)
{
    return (*buffer = agent_help(agent_for(pmda), ident, type)) ? 0 : PM_ERR_TEXT;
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
    collector_demand(agent->collector, highest_demand(agent));
    agent_sync(agent);
    reply_timer_stop(&timer);
}

/* The names are there when the store returns. After "Try again" the demand stands. */
static int demand_tasks(struct agent *agent, int demand)
{
    bool is_counted;

    if (demand < DEMAND_NONE || demand > DEMAND_THREADS)
        return PM_ERR_BADSTORE;
    if (demand != DEMAND_NONE && collector_why_no_bpf(agent->collector))
        return -EOPNOTSUPP;
    agent->client->demand = (enum demand)demand;
    apply_demand_in_time(agent);
    is_counted = !collector_why_no_bpf(agent->collector);
    if (is_counted || demand == DEMAND_NONE)
        return 0;
    /* Nobody's demand can be met, and agent->client may be another by now. */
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
static int store(pmdaResult *request, pmdaExt *pmda)
{
    struct agent *agent = agent_for(pmda);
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

/* To other clients than pmlogger, a removed metric's name is unknown. */
static int pmid_of(const char *name, pmID *pmid, pmdaExt *pmda)
{
    struct agent *agent = agent_for(pmda);
    int error = catalog_pmid(agent->catalog, name, pmid);
    pmID removed = error ? removed_pmid(&agent->ids, agent->pcp_domain, name) : PM_ID_NULL;

    agent->client->has_looked_up_names = true;
    if (removed == PM_ID_NULL || !access_may_be_logger(agent->client))
        return error;
    *pmid = removed;
    return 0;
}

static int name_of(pmID pmid, char ***names, pmdaExt *pmda)
{
    const struct agent *agent = agent_for(pmda);
    const struct metric *metric = catalog_metric(agent->catalog, pmid);

    return metric_names(metric ? metric->name : removed_name(&agent->ids, pmid), names);
}

static int children(const char *name, int traverse, char ***names, int **kinds, pmdaExt *pmda)
{
    return catalog_children(agent_for(pmda)->catalog, name, traverse, names, kinds);
}

/* A sub-event's parameters, such as its chip, so that a client can sum by them. */
static void label_metric(const struct metric *metric, pmLabelSet **labels)
{
    const struct output *output = metric && metric->series ? metric->series->output : NULL;

    if (output && output->formula)
        formula_label(metric, labels);
    if (!output || output->kind != OUTPUT_HWCOUNTER)
        return;
    list_each (argument, &output->operands.at[0].event->arguments)
        if (text_is_identifier(argument->name))
            pmdaAddLabels(labels, "{\"%s\":%" PRIu64 "}", argument->name, argument->value);
}

static int label(int ident, int type, pmLabelSet **labels, pmdaExt *pmda)
{
    struct pool scratch = {0};
    const struct indom *indom = catalog_indom(agent_for(pmda)->catalog, (pmInDom)ident);
    int count;

    /* Rows have no labels, so they need not be listed. */
    if (!indom || !indom->rows)
        indom = known_indom(the_agent, &scratch, (pmInDom)ident);
    if (type == PM_LABEL_INDOM && indom)
        indom_label(indom, labels);
    if (type == PM_LABEL_ITEM)
        label_metric(catalog_metric(the_agent->catalog, (pmID)ident), labels);
    if (type == PM_LABEL_INSTANCES)
        count = indom ? indom_label_instances(indom, labels) : 0;
    else
        count = pmdaLabel(ident, type, labels, pmda);
    pool_free(&scratch);
    return count;
}

void agent_attach(struct agent *agent, pmdaInterface *dispatch)
{
    the_agent = agent;
    agent->dispatch = dispatch;
    agent->pcp_domain = dispatch->domain;
    dispatch->version.seven.attribute = attribute;
    dispatch->version.seven.profile = profile;
    dispatch->version.seven.fetch = fetch;
    dispatch->version.seven.desc = describe;
    dispatch->version.seven.instance = instances;
    dispatch->version.seven.text = text;
    dispatch->version.seven.store = store;
    dispatch->version.seven.pmid = pmid_of;
    dispatch->version.seven.name = name_of;
    dispatch->version.seven.children = children;
    dispatch->version.seven.label = label;
    pmdaSetResultCallBack(dispatch, after_fetch);
    pmdaSetEndContextCallBack(dispatch, end_context);
    pmdaSetCommFlags(dispatch, PMDA_FLAG_AUTHORIZE);
    pmdaInit(dispatch, NULL, 0, NULL, 0);
}
