/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/container_names.h"

#include <pthread.h>

#include "common/clock.h"
#include "metrics/pcp.h"

#define ASKING_GAP_NS SECOND

struct answer {
    uint64_t asked_at;
    bool is_valid;
    struct pool pool;
    struct table by_id;
};

/* pmcd may be waiting for this agent, so a thread asks it. Only that touches `pending` meanwhile.
 */
static struct answer latest, pending;
static pthread_t thread;
static bool is_asking;

static void take_names(struct answer *answer, pmInDom indom, const pmValueSet *set)
{
    for (const pmValue *value = set->vlist; value - set->vlist < set->numval; value++) {
        char *id;

        if (set->valfmt == PM_VAL_INSITU || pmNameInDom(indom, value->inst, &id) < 0)
            continue;
        /* The root agent gives "?" for a name that it could not read. */
        if (strspn(value->value.pval->vbuf, "?") < strlen(value->value.pval->vbuf))
            table_put_text(&answer->pool, &answer->by_id, pool_copy(&answer->pool, id),
                           pool_copy(&answer->pool, value->value.pval->vbuf));
        free(id);
    }
}

/* Returns 0, or PCP's error. */
static int fetch_names(struct answer *answer)
{
    const char *name = "containers.name";
    pmResult *result;
    pmDesc desc;
    pmID pmid;
    int error;

    if ((error = pmLookupName(1, &name, &pmid)) < 0 || (error = pmLookupDesc(pmid, &desc)) < 0 ||
        (error = pmFetch(1, &pmid, &result)) < 0)
        return error;
    take_names(answer, desc.indom, result->vset[0]);
    error = result->vset[0]->numval < 0 ? result->vset[0]->numval : 0;
    pmFreeResult(result);
    return error;
}

static void *ask(void *state)
{
    struct answer *answer = state;
    int context = pmNewContext(PM_CONTEXT_HOST, "unix:"), error;

    if (context < 0)
        return NULL;
    error = fetch_names(answer);
    answer->is_valid = !error || error == PM_ERR_NAME || error == PM_ERR_NOAGENT;
    pmDestroyContext(context);
    return NULL;
}

static void take_answer(void)
{
    if (!is_asking || pthread_tryjoin_np(thread, NULL) != 0)
        return;
    is_asking = false;
    pool_free(&latest.pool);
    latest = pending;
}

struct cgroup_name container_name(const char *id, uint64_t seen_at)
{
    const char *name;

    take_answer();
    name = table_get_text(&latest.by_id, id);
    /* A runtime records a container before it makes its cgroup, so one answer settles it. */
    if (name || (latest.is_valid && latest.asked_at >= seen_at))
        return (struct cgroup_name){name, .may_come = false};
    if (!is_asking && (!pending.asked_at || clock_now() >= pending.asked_at + ASKING_GAP_NS)) {
        pending = (struct answer){.asked_at = clock_now()};
        is_asking = pthread_create(&thread, NULL, ask, &pending) == 0;
    }
    return (struct cgroup_name){.may_come = true};
}
