/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pmdaperfevent/container_names.h"

#include <pthread.h>
#include <sys/param.h>

#include "common/clock.h"
#include "metrics/pcp.h"

#define ASKING_GAP_NS SECOND

struct answer {
    uint64_t asked_at;
    bool is_valid;
    struct pool pool;
    struct table by_id;
};

/* pmcd may be waiting for this agent, so a thread asks it, and owns `pending` until it ends. */
static struct answer latest, pending;
static pthread_t thread;
static bool is_asking;

/* The root agent gives "?" for a name that it could not read. */
static bool is_name(const char *text)
{
    return text[strspn(text, "?")] != '\0';
}

/* The instances are named after the containers' ids. Returns 0, or PCP's error. */
static int take_names(struct answer *answer, pmInDom indom, const pmValueSet *set)
{
    struct pool *pool = &answer->pool;
    struct table ids_by_instance = {0};
    int *instances, count;
    char **ids;

    if (set->numval <= 0 || set->valfmt == PM_VAL_INSITU)
        return MIN(set->numval, 0);
    if ((count = pmGetInDom(indom, &instances, &ids)) <= 0)
        return count;
    for (int i = 0; i < count; i++)
        table_put_copy(pool, &ids_by_instance, &instances[i], sizeof(int), pool_copy(pool, ids[i]));
    for (const pmValue *value = set->vlist; value - set->vlist < set->numval; value++) {
        const char *id = table_get(&ids_by_instance, &value->inst, sizeof(int));
        const char *name = value->value.pval->vbuf;

        if (id && is_name(name))
            table_put_text(pool, &answer->by_id, id, pool_copy(pool, name));
    }
    free(instances);
    free(ids);
    return 0;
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
    error = take_names(answer, desc.indom, result->vset[0]);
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
