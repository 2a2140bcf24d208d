/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/client.h"

#include <err.h>
#include <inttypes.h>

int client_connect(const struct invocation *invocation)
{
    return pmNewContext(PM_CONTEXT_HOST, invocation->host);
}

/* pmcd then answers in the agent's place. */
static bool is_not_ready(void)
{
    const char *name = "perfevent.status.reloads";
    pmID pmid;

    return pmLookupName(1, &name, &pmid) == PM_ERR_AGAIN;
}

int client_require_agent(const struct invocation *invocation)
{
    int context = client_connect(invocation);
    struct pool scratch = {0};

    if (context < 0)
        errx(EXIT_FAILURE, "cannot reach pmcd on %s (%s); start it", invocation->host,
             pmErrStr(context));
    if (is_not_ready())
        errx(EXIT_FAILURE, "the agent is busy with a slow reload; try again when that is done");
    if (!client_text(&scratch, "perfevent.status.config.file"))
        errx(EXIT_FAILURE, "%s; run Install",
             client_text(&scratch, "perfevent.version")
                 ? "pmcd is running the stock perfevent agent"
                 : "no perfevent agent answers");
    pool_free(&scratch);
    return context;
}

static const char *text_of(struct pool *pool, const pmValueSet *set, const pmValue *value)
{
    pmAtomValue atom;

    if (set->valfmt == PM_VAL_INSITU)
        return pool_printf(pool, "%d", value->value.lval);
    if (value->value.pval->vtype == PM_TYPE_STRING)
        return pool_copy(pool, value->value.pval->vbuf);
    if (value->value.pval->vtype == PM_TYPE_DOUBLE) {
        pmExtractValue(set->valfmt, value, PM_TYPE_DOUBLE, &atom, PM_TYPE_DOUBLE);
        return pool_printf(pool, "%.17g", atom.d);
    }
    pmExtractValue(set->valfmt, value, PM_TYPE_U64, &atom, PM_TYPE_U64);
    return pool_printf(pool, "%" PRIu64, (uint64_t)atom.ull);
}

sample_list *client_fetch(struct pool *pool, const char *const *names, size_t count)
{
    sample_list *lists = pool_alloc(pool, count, sizeof(*lists));
    pmID *pmids = pool_alloc(pool, count, sizeof(*pmids));
    pmResult *result;

    if (pmLookupName((int)count, (const char **)names, pmids) != (int)count ||
        pmFetch((int)count, pmids, &result) < 0)
        return lists;
    for (size_t i = 0; i < count; i++) {
        const pmValueSet *set = ((pmValueSet **)result->vset)[i];

        for (const pmValue *value = set->vlist; value - set->vlist < set->numval; value++)
            list_add(pool, &lists[i], {value->inst, text_of(pool, set, value)});
    }
    pmFreeResult(result);
    return lists;
}

const char *client_text(struct pool *pool, const char *name)
{
    const sample_list *samples = client_fetch(pool, &name, 1);

    return samples->count ? samples->at[0].text : NULL;
}

uint64_t client_number(struct pool *pool, const char *name)
{
    return strtoull(client_text(pool, name) ?: "0", NULL, 10);
}

int client_store(const char *name, int value)
{
    pmValueSet set = {
        .numval = 1, .valfmt = PM_VAL_INSITU, .vlist = {{.inst = PM_IN_NULL, .value.lval = value}}};
    int error = pmLookupName(1, &name, &set.pmid);

    return error < 0 ? error : pmStore(&(pmResult){.numpmid = 1, .vset = {&set}});
}
