/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "unit/clients.h"

#include "common/text.h"
#include "metrics/value_set.h"

struct client *new_client(void)
{
    struct agent *agent = &fixture.agent;

    /* The clients must not move. */
    if (!agent->clients.room) {
        agent->clients.room = 1000;
        agent->clients.at = pool_alloc(&agent->pool, agent->clients.room, sizeof(struct client));
    }
    list_add(&agent->pool, &agent->clients, {.known = true, .is_root = true, .has_uid = true});
    return list_last(&agent->clients);
}

struct client *serve(const char *config)
{
    fixture_start(config);
    fixture.agent.state.path = pool_printf(&fixture.pool, "%s/ids", fixture.directory);
    agent_sync(&fixture.agent);
    fixture_wait(1000);
    return new_client();
}

const struct metric *metric_called(const char *name)
{
    pmID pmid;

    if (catalog_pmid(fixture.agent.catalog, pool_printf(&fixture.pool, "perfevent.%s", name),
                     &pmid))
        fail_msg("%s is not served:\n%s", name, fixture_problems());
    return catalog_metric(fixture.agent.catalog, pmid);
}

void fetch(struct client *client, const char *names)
{
    text_list list = text_split(&fixture.pool, names, " ");
    pmID *pmids = pool_alloc(&fixture.pool, list.count, sizeof(*pmids));
    pmdaResult *result;

    agent_sync(&fixture.agent);
    for (size_t i = 0; i < list.count; i++)
        pmids[i] = metric_called(list.at[i])->desc.pmid;
    fixture.agent.client = client;
    assert_int_equal(agent_fetch(&fixture.agent, (int)list.count, pmids, &result), 0);
    collector_fetched(fixture.collector);
}

double fetched(const char *name, const char *instance)
{
    const struct catalog *catalog = fixture.agent.catalog;
    const struct metric *metric = metric_called(name);
    pmValueSet *set = catalog->values[metric - catalog->metrics.at].set;
    pmAtomValue atom;

    for (int i = 0; i < set->numval; i++) {
        const pmValue *value = &value_set_values(set)[i];

        if (instance &&
            strcmp(catalog_instance(catalog, metric->desc.indom, value->inst)->name, instance) != 0)
            continue;
        assert_int_equal(
            pmExtractValue(set->valfmt, value, metric->desc.type, &atom, PM_TYPE_DOUBLE), 0);
        return atom.d;
    }
    return NAN;
}

double fetch_one(struct client *client, const char *name, const char *instance)
{
    fetch(client, name);
    return fetched(name, instance);
}

double true_rate(uint64_t config, int cpu)
{
    return (double)simulated_rate(&(struct encoding){.config = {config}}, cpu);
}

double true_total(uint64_t config)
{
    double total = 0;

    list_each (cpu, &collector_events(fixture.collector)->cpus)
        total += true_rate(config, *cpu);
    return total;
}

const char *help_of(const char *name)
{
    return agent_help(&fixture.agent, (int)metric_called(name)->desc.pmid,
                      PM_TEXT_PMID | PM_TEXT_HELP);
}

const char *instances_of(const char *name)
{
    const struct metric *metric = metric_called(name);
    text_list names = {0};

    list_each (value, &metric->series->values)
        list_add(&fixture.pool, &names, value->instance->name);
    return text_join(&fixture.pool, &names, " ", SIZE_MAX);
}

bool is_served(const char *name)
{
    pmID pmid;

    return !catalog_pmid(fixture.agent.catalog, pool_printf(&fixture.pool, "perfevent.%s", name),
                         &pmid);
}
