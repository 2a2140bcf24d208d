/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/domains.h"

#include "common/text.h"

struct domain *catalog_domain(const struct catalog *catalog, pmInDom indom)
{
    return table_get(&catalog->domains, &indom, sizeof(indom));
}

static struct domain *domain_numbered(struct domain_maker *maker, uint32_t serial,
                                      enum domain_kind kind)
{
    struct catalog *catalog = maker->catalog;
    pmInDom indom = pmInDom_build((unsigned)maker->pcp_domain, serial);
    struct domain *domain = catalog_domain(catalog, indom);

    if (!domain) {
        domain = pool_new(&catalog->pool, struct domain);
        *domain = (struct domain){.indom = indom, .kind = kind};
        table_put(&catalog->pool, &catalog->domains, &domain->indom, sizeof(indom), domain);
    }
    return domain;
}

/* A descriptor must not change, so these keep their first domain even if their CPUs change. */
static bool keeps_domain(const struct series *series)
{
    return series->output->kind == OUTPUT_HWCOUNTER || series->output->kind == OUTPUT_DERIVED;
}

static bool is_own(struct domain_maker *maker, const struct series *series, uint32_t serial)
{
    return serial ==
           identity_find(maker->identity, IDENTITY_DOMAIN,
                         pool_printf(&maker->catalog->pool, OWN_DOMAIN "%s", series->name));
}

/* A cpumask may have moved since the old events got their domain, and new ones must still join it.
 */
void domain_learn(struct domain_maker *maker, const struct series *series)
{
    uint32_t serial =
        keeps_domain(series) ? identity_find(maker->identity, IDENTITY_MEMBER, series->name) : 0;

    if (serial && text_after(series->domain, ALL_CPUS_DOMAIN ":") &&
        !table_get_text(&maker->adopted, series->domain) && !is_own(maker, series, serial) &&
        serial != identity_find(maker->identity, IDENTITY_DOMAIN, ALL_CPUS_DOMAIN))
        table_put_text(&maker->catalog->pool, &maker->adopted, series->domain,
                       domain_numbered(maker, serial, DOMAIN_CPUS));
}

static uint32_t serial_for(struct domain_maker *maker, const struct series *series)
{
    const struct domain *adopted = table_get_text(&maker->adopted, series->domain);
    uint32_t serial =
        keeps_domain(series) ? identity_find(maker->identity, IDENTITY_MEMBER, series->name) : 0;

    if (serial) {
        if (text_after(series->domain, ALL_CPUS_DOMAIN) && is_own(maker, series, serial))
            problem_add(&maker->catalog->problems, SEVERITY_NOTE, series->output->origin,
                        "%s keeps the instance domain that it got when placed by hand, so derived "
                        "metrics cannot "
                        "combine it with others; count it under another name for that",
                        series->name);
        return serial;
    }
    serial = adopted ? pmInDom_serial(adopted->indom)
                     : identity_allot(maker->identity, IDENTITY_DOMAIN, series->domain);
    if (keeps_domain(series))
        identity_record(maker->identity, IDENTITY_MEMBER, series->name, serial);
    return serial;
}

static void add_instances(struct pool *pool, struct domain *domain, const struct series *series)
{
    list_each (cell, &series->cells) {
        const int *id = &cell->instance->id;

        if (!table_get(&domain->ids, id, sizeof(*id))) {
            table_put(pool, &domain->ids, id, sizeof(*id), (void *)cell->instance);
            list_add(pool, &domain->instances, cell->instance);
        }
    }
}

struct domain *domain_for_series(struct domain_maker *maker, const struct series *series)
{
    enum domain_kind kind = series->by_cpu                          ? DOMAIN_CPUS
                            : series->output->kind == OUTPUT_CGROUP ? DOMAIN_CGROUPS
                                                                    : DOMAIN_UNITS;
    uint32_t serial = serial_for(maker, series);
    struct domain *domain = serial ? domain_numbered(maker, serial, kind) : NULL;

    /* Only a tampered state file can lead a series into a domain of another kind. */
    if (!domain || domain->kind != kind)
        return NULL;
    add_instances(&maker->catalog->pool, domain, series);
    return domain;
}

static int by_order(const void *a, const void *b)
{
    return THREE_WAY((*(const struct instance *const *)a)->order,
                     (*(const struct instance *const *)b)->order);
}

void domain_sort(struct domain *domain)
{
    list_sort(&domain->instances, by_order);
}

static void add_named(struct catalog *catalog, struct domain *domain, const char *name)
{
    struct instance *instance = pool_new(&catalog->pool, struct instance);

    *instance = (struct instance){instance_id(&catalog->pool, &domain->ids, hash_text(name)), name,
                                  NO_CPU, domain->instances.count};
    list_add(&catalog->pool, &domain->instances, instance);
}

void domains_make_fixed(struct domain_maker *maker, const struct series_set *set)
{
    static const char *const keys[DOMAIN_KINDS] = {
        [DOMAIN_GROUPS] = "groups", [DOMAIN_EVENTS] = "events", [DOMAIN_PROBLEMS] = "problems"};
    struct catalog *catalog = maker->catalog;

    for (int kind = DOMAIN_GROUPS; kind < DOMAIN_KINDS; kind++)
        catalog->fixed_domains[kind] = domain_numbered(
            maker, identity_allot(maker->identity, IDENTITY_DOMAIN, keys[kind]) ?: (uint32_t)kind,
            (enum domain_kind)kind);
    add_instances(&catalog->pool, catalog->fixed_domains[DOMAIN_GROUPS], &set->group_enabled);
    list_each (series, &set->outputs)
        add_named(catalog, catalog->fixed_domains[DOMAIN_EVENTS], (*series)->name);
}

void catalog_list_problems(struct catalog *catalog)
{
    struct table counts = {0};

    list_each (problem, &catalog->problems.list) {
        unsigned *count = table_get(&counts, &problem->line, sizeof(problem->line));
        const char *name =
            problem->line ? pool_printf(&catalog->pool, "line%d", problem->line) : "agent";

        if (!count)
            table_put(&catalog->pool, &counts, &problem->line, sizeof(problem->line),
                      count = pool_new(&catalog->pool, unsigned));
        if (++*count > 1)
            name = pool_printf(&catalog->pool, "%s.%u", name, *count);
        add_named(catalog, catalog->fixed_domains[DOMAIN_PROBLEMS], name);
    }
}
