/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The glue between libpcp_pmda and the agent. */
#include "metrics/agent.h"

#include <inttypes.h>
#include <sys/param.h>

#include "common/text.h"
#include "metrics/access.h"
#include "metrics/formula.h"
#include "metrics/instances.h"
#include "metrics/removed.h"
#include "metrics/store.h"

/* Contexts from this number on share one client, which is new at each request. */
enum {
    CONTEXTS_MAX = 1 << 16
};

/* The callback for a context's end is given nothing else to find the agent by. */
static struct agent *the_agent;

/* Sets agent->client. A new client need not see active == 0 for a pause that has already ended. */
static struct agent *agent_for(const pmdaExt *pmda)
{
    struct agent *agent = the_agent;
    size_t context = MIN((size_t)pmda->e_context, CONTEXTS_MAX);

    while (agent->clients.count <= context)
        list_add(&agent->pool, &agent->clients, {0});
    agent->client = &agent->clients.at[context];
    if (!agent->client->known || context == CONTEXTS_MAX) {
        client_free(agent->client, agent->collector);
        *agent->client = (struct client){.known = true, .pauses_seen = agent->pauses};
    }
    return agent;
}

static void end_context(int context)
{
    if ((size_t)context >= the_agent->clients.count)
        return;
    client_free(&the_agent->clients.at[context], the_agent->collector);
    agent_update_demand(the_agent);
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

static int describe(pmID pmid, pmDesc *desc, pmdaExt *pmda)
{
    const struct agent *agent = agent_for(pmda);
    const struct metric *metric = catalog_metric(agent->catalog, pmid);

    if (!metric)
        return removed_descriptor(&agent->ids, pmid, desc) ? 0 : PM_ERR_PMID;
    *desc = metric->desc;
    return 0;
}

static int instances(pmInDom indom, int id, char *name, pmInResult **result, pmdaExt *pmda)
{
    return agent_instances(agent_for(pmda), indom, id, name, result);
}

static int text(int ident, int type, char **buffer, pmdaExt *pmda)
{
    return (*buffer = agent_help(agent_for(pmda), ident, type)) ? 0 : PM_ERR_TEXT;
}

static int store(pmdaResult *request, pmdaExt *pmda)
{
    return agent_store(agent_for(pmda), request);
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
    struct agent *agent = agent_for(pmda);

    if (type == PM_LABEL_INSTANCES)
        return agent_label_instances(agent, (pmInDom)ident, labels);
    if (type == PM_LABEL_INDOM)
        agent_label_indom(agent, (pmInDom)ident, labels);
    if (type == PM_LABEL_ITEM)
        label_metric(catalog_metric(agent->catalog, (pmID)ident), labels);
    return pmdaLabel(ident, type, labels, pmda);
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
