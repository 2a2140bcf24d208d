/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The agent lays out its own results. They must be what pmdaFetch() would have made. */
#include "unit/fixture.h"

#include "collector/value.h"
#include "metrics/builtin.h"

enum {
    ASKED_MOST = 12
};

/* How an ordinary agent would give each value. */
static int plain_value(pmdaMetric *row, unsigned instance, pmAtomValue *atom)
{
    const struct metric *metric = row->m_user;
    struct query query = {&fixture.agent,
                          .argument = metric->builtin ? metric->builtin->argument : 0};

    while (!metric->series && metric->indom &&
           metric->indom->instances.at[query.index]->id != (int)instance)
        query.index++;
    if (metric->builtin && metric->builtin->real) {
        atom->d = metric->builtin->real(query);
        return !isnan(atom->d);
    }
    if (metric->builtin && !metric->series) {
        if (metric->builtin->text)
            atom->cp = (char *)metric->builtin->text(query);
        else if (metric->desc.type == PM_TYPE_U64)
            atom->ull = metric->builtin->number(query);
        else
            atom->ul = (uint32_t)metric->builtin->number(query);
        return PMDA_FETCH_STATIC;
    }
    if (!metric->series)
        return PM_ERR_PMID;
    list_each (value, &metric->series->values) {
        if (value->instance && value->instance->id != (int)instance)
            continue;
        if (metric->kind == VALUE_DUTY_CYCLE)
            return value_duty_cycle(value, &atom->d);
        if (metric->desc.type == PM_TYPE_DOUBLE)
            atom->d = value_amount(value, MEASURE_REAL).real;
        else
            atom->ull = value_amount(value, metric->series->measure).whole;
        return metric->builtin || value_has_count(value, false);
    }
    return PMDA_FETCH_NOVALUES;
}

static pmdaExt *plain_agent(const struct catalog *catalog)
{
    /* libpcp_pmda has no way to free what it attaches to this. */
    static pmdaInterface dispatch;
    LIST(pmdaMetric) rows = {0};
    LIST(pmdaIndom) indoms = {0};
    struct table seen = {0};

    list_each (metric, &catalog->metrics) {
        const struct indom *indom = metric->indom;
        LIST(pmdaInstid) instances = {0};

        list_add(&fixture.pool, &rows, {metric, metric->desc});
        if (!indom || !table_add(&fixture.pool, &seen, &indom->id, sizeof(pmInDom)))
            continue;
        list_each (instance, &indom->instances)
            list_add(&fixture.pool, &instances, {(*instance)->id, (char *)(*instance)->name});
        list_add(&fixture.pool, &indoms, {indom->id, (int)instances.count, instances.at});
    }
    pmdaDaemon(&dispatch, PMDA_INTERFACE_7, "plain", PERFEVENT_DOMAIN, NULL, NULL);
    pmdaSetFetchCallBack(&dispatch, plain_value);
    pmdaInit(&dispatch, indoms.at, (int)indoms.count, rows.at, (int)rows.count);
    assert_int_equal(dispatch.status, 0);
    return dispatch.version.any.ext;
}

static pmProfile *random_profile(const struct catalog *catalog, const pmID *pmids, int count)
{
    pmProfile *profile = pool_new(&fixture.pool, pmProfile);

    profile->state = random_below(4) ? PM_PROFILE_INCLUDE : PM_PROFILE_EXCLUDE;
    profile->profile = pool_alloc(&fixture.pool, (size_t)count, sizeof(*profile->profile));
    for (int i = 0; i < count; i++) {
        const struct metric *metric = catalog_metric(catalog, pmids[i]);
        LIST(int) ids = {0};

        if (!metric || !metric->indom || !metric->indom->instances.count || random_below(2))
            continue;
        for (uint64_t n = random_below(4); n; n--)
            list_add(&fixture.pool, &ids,
                     metric->indom->instances.at[random_below(metric->indom->instances.count)]->id);
        profile->profile[profile->profile_len++] =
            (pmInDomProfile){metric->desc.indom, (int)random_below(2), (int)ids.count, ids.at};
    }
    return profile;
}

/* Frees the second. */
static void assert_same_values(const pmValueSet *ours, pmValueSet *plain)
{
    const pmValue *left = ours->vlist, *right = plain->vlist;

    assert_int_equal(ours->pmid, plain->pmid);
    assert_int_equal(ours->numval, plain->numval);
    assert_int_equal(ours->valfmt, plain->valfmt);
    for (int i = 0; i < ours->numval; i++, left++, right++) {
        assert_int_equal(left->inst, right->inst);
        if (ours->valfmt == PM_VAL_INSITU) {
            assert_int_equal(left->value.lval, right->value.lval);
        } else {
            assert_memory_equal(left->value.pval, right->value.pval, right->value.pval->vlen);
            free(right->value.pval);
        }
    }
    free(plain);
}

static pmdaExt *serve(const char *config)
{
    struct agent *agent = &fixture.agent;

    fixture_start(config);
    agent->state.path = pool_printf(&fixture.pool, "%s/ids", fixture.directory);
    agent->client = pool_new(&fixture.pool, struct client);
    agent_sync(agent);
    return plain_agent(agent->catalog);
}

static void assert_same_reply(pmdaExt *plain, pmID *pmids, int count)
{
    pmdaResult *ours, *theirs;

    assert_int_equal(agent_fetch(&fixture.agent, count, pmids, &ours), 0);
    assert_int_equal(pmdaFetch(count, pmids, &theirs, plain), 0);
    assert_int_equal(ours->numpmid, theirs->numpmid);
    for (int i = 0; i < count; i++)
        assert_same_values(((pmValueSet **)ours->vset)[i], ((pmValueSet **)theirs->vset)[i]);
}

TEST(results_are_those_of_pmdaFetch_for_any_request_and_profile)
{
    const struct catalog *catalog;
    pmdaExt *plain;

    fixture_use("sparse");
    plain = serve("[dynamic]\ncs\nfaults 1,9\n{r1,r2,r3,r4}\ntypo\n[x:derived]\ncs "
                  "0.5\n[bundles]\nos\npower\n");
    catalog = fixture.agent.catalog;
    for (int round = 0; round < 1000; round++) {
        int count = 1 + (int)random_below(ASKED_MOST);
        pmID pmids[ASKED_MOST];

        for (int i = 0; i < count; i++) {
            const struct metric *metric =
                &catalog->metrics.at[random_below(catalog->metrics.count)];

            /* A formula's value depends on the fetch before, so two fetches never agree. */
            pmids[i] = metric->formula ? pmID_build(PERFEVENT_DOMAIN, 9, 0) : metric->desc.pmid;
        }
        plain->e_prof = random_below(3) ? random_profile(catalog, pmids, count) : NULL;
        profile_set(&fixture.agent.profile, plain->e_prof);
        /* Values come and go, as the explicit group starves and runs again. */
        simulated_pin(2, random_below(2) == 0);
        clock_sleep_until(clock_now() + SECOND);
        assert_same_reply(plain, pmids, count);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(results_are_those_of_pmdaFetch_for_any_request_and_profile),
    };

    return cmocka_run_group_tests_name("reply", tests, NULL, NULL);
}
