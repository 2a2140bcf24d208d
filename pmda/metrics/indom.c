/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/indom.h"

#include "common/hash.h"
#include "common/text.h"

struct indom *catalog_indom(const struct catalog *catalog, pmInDom id)
{
    return table_get(&catalog->indoms, &id, sizeof(id));
}

static struct indom *indom_numbered(struct indom_builder *builder, uint32_t serial,
                                    enum indom_kind kind)
{
    struct catalog *catalog = builder->catalog;
    pmInDom id = pmInDom_build((unsigned)builder->pcp_domain, serial);
    struct indom *indom = catalog_indom(catalog, id);

    if (!indom) {
        indom = pool_new(&catalog->pool, struct indom);
        *indom = (struct indom){.id = id, .kind = kind};
        table_put(&catalog->pool, &catalog->indoms, &indom->id, sizeof(id), indom);
    }
    return indom;
}

/* A descriptor must not change, so these keep their first indom even if their CPUs change. */
static bool keeps_indom(const struct series *series)
{
    return series->output->kind == OUTPUT_HWCOUNTER || series->output->kind == OUTPUT_DERIVED;
}

static bool is_own(struct indom_builder *builder, const struct series *series, uint32_t serial)
{
    return serial == ids_find(builder->ids, ID_INDOM,
                              pool_printf(&builder->catalog->pool, OWN_INDOM "%s", series->name));
}

/*
 * An indom's key holds its CPUs, and a cpumask may have changed since it was saved. New events must
 * still share the indom of the old ones that are now on the same CPUs.
 */
void indom_note_saved(struct indom_builder *builder, const struct series *series)
{
    uint32_t serial = keeps_indom(series) ? ids_find(builder->ids, ID_MEMBER, series->name) : 0;

    if (serial && text_after(series->indom_key, ALL_CPUS_INDOM ":") &&
        !table_get_text(&builder->saved, series->indom_key) && !is_own(builder, series, serial) &&
        serial != ids_find(builder->ids, ID_INDOM, ALL_CPUS_INDOM))
        table_put_text(&builder->catalog->pool, &builder->saved, series->indom_key,
                       indom_numbered(builder, serial, INDOM_CPUS));
}

static uint32_t serial_for(struct indom_builder *builder, const struct series *series)
{
    const struct indom *saved = table_get_text(&builder->saved, series->indom_key);
    uint32_t serial = keeps_indom(series) ? ids_find(builder->ids, ID_MEMBER, series->name) : 0;

    if (serial) {
        if (text_after(series->indom_key, ALL_CPUS_INDOM) && is_own(builder, series, serial))
            problem_add(
                &builder->catalog->problems, SEVERITY_NOTE, series->output->origin,
                "%s keeps the instance domain that it got when placed by hand, so derived metrics "
                "cannot combine it with others; count it under another name for that",
                series->name);
        return serial;
    }
    serial =
        saved ? pmInDom_serial(saved->id) : ids_assign(builder->ids, ID_INDOM, series->indom_key);
    if (keeps_indom(series))
        ids_record(builder->ids, ID_MEMBER, series->name, serial);
    return serial;
}

static void add_instances(struct pool *pool, struct indom *indom, const struct series *series)
{
    list_each (value, &series->values) {
        const int *id = &value->instance->id;

        if (!table_get(&indom->instance_ids, id, sizeof(*id))) {
            table_put(pool, &indom->instance_ids, id, sizeof(*id), (void *)value->instance);
            list_add(pool, &indom->instances, value->instance);
        }
    }
}

struct indom *indom_for_series(struct indom_builder *builder, const struct series *series)
{
    enum indom_kind kind = series->by_cpu                          ? INDOM_CPUS
                           : series->output->kind == OUTPUT_CGROUP ? INDOM_CGROUPS
                                                                   : INDOM_UNITS;
    uint32_t serial = serial_for(builder, series);
    struct indom *indom = serial ? indom_numbered(builder, serial, kind) : NULL;

    /* Only a tampered state file can lead a series into an indom of another kind. */
    if (!indom || indom->kind != kind)
        return NULL;
    add_instances(&builder->catalog->pool, indom, series);
    return indom;
}

static int by_position(const void *a, const void *b)
{
    return THREE_WAY((*(const struct instance *const *)a)->position,
                     (*(const struct instance *const *)b)->position);
}

void indom_sort(struct indom *indom)
{
    list_sort(&indom->instances, by_position);
}

static void add_named(struct catalog *catalog, struct indom *indom, const char *name)
{
    struct instance *instance = pool_new(&catalog->pool, struct instance);

    *instance =
        (struct instance){instance_id(&catalog->pool, &indom->instance_ids, hash_text(name)), name,
                          NO_CPU, indom->instances.count};
    list_add(&catalog->pool, &indom->instances, instance);
}

void indoms_make_builtin(struct indom_builder *builder, const struct series_set *set)
{
    static const char *const keys[INDOM_KINDS] = {
        [INDOM_GROUPS] = "groups", [INDOM_EVENTS] = "events", [INDOM_PROBLEMS] = "problems"};
    struct catalog *catalog = builder->catalog;

    for (int kind = INDOM_GROUPS; kind < INDOM_KINDS; kind++)
        catalog->builtin_indoms[kind] = indom_numbered(
            builder, ids_assign(builder->ids, ID_INDOM, keys[kind]) ?: (uint32_t)kind,
            (enum indom_kind)kind);
    add_instances(&catalog->pool, catalog->builtin_indoms[INDOM_GROUPS], &set->group_enabled);
    list_each (series, &set->outputs)
        add_named(catalog, catalog->builtin_indoms[INDOM_EVENTS], (*series)->name);
}

void indom_list_problems(struct catalog *catalog)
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
        add_named(catalog, catalog->builtin_indoms[INDOM_PROBLEMS], name);
    }
}
