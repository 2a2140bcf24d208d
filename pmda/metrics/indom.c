/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/indom.h"

#include <limits.h>

#include "common/hash.h"
#include "common/text.h"
#include "metrics/removed_instances.h"

static struct indom *indom_numbered(struct indom_builder *builder, uint32_t serial,
                                    enum indom_kind kind)
{
    struct catalog *catalog = builder->catalog;
    pmInDom id = pmInDom_build((unsigned)builder->numbering.pcp_domain, serial);
    struct indom *indom = catalog_indom(catalog, id);

    if (!indom) {
        indom = pool_new(&catalog->pool, struct indom);
        *indom = (struct indom){.id = id, .kind = kind};
        table_put(&catalog->pool, &catalog->indoms, &indom->id, sizeof(id), indom);
        list_add(&catalog->pool, &catalog->indom_list, indom);
    }
    return indom;
}

/* A descriptor must not change, so these keep their first indom even if their CPUs change. */
static bool keeps_indom(const struct series *series)
{
    return series->output->kind == OUTPUT_HWCOUNTER || series->output->kind == OUTPUT_DERIVED;
}

/* Of the indom that the series must keep, or 0. */
static uint32_t saved_serial(const struct indom_builder *builder, const struct series *series)
{
    return keeps_indom(series) ? ids_find(builder->numbering.ids, ID_MEMBER, series->name) : 0;
}

/* Whether the indom was made for this series alone, whose CPUs were chosen by hand. */
static bool is_own(struct indom_builder *builder, const struct series *series, uint32_t serial)
{
    return serial == ids_find(builder->numbering.ids, ID_INDOM,
                              pool_printf(&builder->catalog->pool, OWN_INDOM "%s", series->name));
}

/*
 * An indom's key holds its CPUs, and a cpumask may have changed since it was saved. New events must
 * still share the indom of the old ones that are now on the same CPUs.
 */
void indom_note_saved(struct indom_builder *builder, const struct series *series)
{
    uint32_t serial = saved_serial(builder, series);

    if (serial && text_after(series->indom_key, ALL_CPUS_INDOM ":") &&
        !table_get_text(&builder->saved, series->indom_key) && !is_own(builder, series, serial) &&
        serial != ids_find(builder->numbering.ids, ID_INDOM, ALL_CPUS_INDOM))
        table_put_text(&builder->catalog->pool, &builder->saved, series->indom_key,
                       indom_numbered(builder, serial, INDOM_CPUS));
}

static uint32_t serial_for(struct indom_builder *builder, const struct series *series)
{
    const struct indom *saved = table_get_text(&builder->saved, series->indom_key);
    uint32_t serial = saved_serial(builder, series);

    if (serial) {
        if (text_after(series->indom_key, ALL_CPUS_INDOM) && is_own(builder, series, serial))
            problem_add(
                &builder->catalog->problems, SEVERITY_NOTE, series->output->origin,
                "%s keeps the instance domain that it got when placed by hand, so derived metrics "
                "cannot combine it with others; count it under another name for that",
                series->name);
        return serial;
    }
    serial = saved ? pmInDom_serial(saved->id)
                   : ids_assign(builder->numbering.ids, ID_INDOM, series->indom_key);
    if (keeps_indom(series))
        ids_record(builder->numbering.ids, ID_MEMBER, series->name, serial);
    return serial;
}

/* The instance that has this id or had it lately, if any. */
static const struct instance *owner_of(const struct indom_builder *builder,
                                       const struct indom *indom, int id)
{
    const struct numbering *numbering = &builder->numbering;
    const struct instance *owner = table_get(&indom->instance_ids, &id, sizeof(id));

    if (owner || !numbering->previous)
        return owner;
    return catalog_instance(numbering->previous, indom->id, id)
               ?: removed_instances_find(numbering->removed_instances, indom->id, id);
}

/* pmlogger looks up names only when the ids change, so an id must never pass to another name. */
static bool may_have_id(struct indom_builder *builder, const struct indom *indom, int id,
                        const char *name)
{
    const struct instance *owner = owner_of(builder, indom, id);
    char key[sizeof("instance:4194303:2147483647")];

    if (owner)
        return strcmp(owner->name, name) == 0;
    /* Other kinds take their ids from their names. Editing a bundle can give a unit another. */
    if (indom->kind != INDOM_UNITS)
        return true;
    pmsprintf(key, sizeof(key), "instance:%u:%d", pmInDom_serial(indom->id), id);
    return ids_pin(builder->numbering.ids, key, name);
}

/* Returns the id that it has there. */
static int add_instance(struct indom_builder *builder, struct indom *indom,
                        const struct instance *instance)
{
    struct pool *pool = &builder->catalog->pool;
    struct instance *copy;
    int id = instance->id;

    while (indom->kind != INDOM_CPUS && !may_have_id(builder, indom, id, instance->name))
        id = (id + 1) % INT_MAX;
    if (table_get(&indom->instance_ids, &id, sizeof(id)))
        return id;
    /* The next catalog looks at this one's instances, after their series have been freed. */
    copy = pool_new(pool, struct instance);
    *copy =
        (struct instance){id, pool_copy(pool, instance->name), instance->cpu, instance->position};
    table_put(pool, &indom->instance_ids, &copy->id, sizeof(id), copy);
    list_add(pool, &indom->instances, copy);
    return id;
}

static void add_instances(struct indom_builder *builder, struct indom *indom, struct series *series)
{
    if (indom->rows)
        return;
    list_each (value, &series->values)
        value->instance_id = add_instance(builder, indom, value->instance);
}

struct indom *indom_for_series(struct indom_builder *builder, struct series *series)
{
    enum indom_kind kind = series->by_cpu    ? INDOM_CPUS
                           : series->row_sum ? indom_kind_of_rows(series->output->target)
                                             : INDOM_UNITS;
    uint32_t serial = serial_for(builder, series);
    struct indom *indom = serial ? indom_numbered(builder, serial, kind) : NULL;

    /* Only a tampered state file can lead a series into an indom of another kind. */
    if (!indom || indom->kind != kind)
        return NULL;
    add_instances(builder, indom, series);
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

static void add_named(struct indom_builder *builder, enum indom_kind kind, const char *name)
{
    struct indom *indom = builder->catalog->builtin_indoms[kind];

    add_instance(
        builder, indom,
        &(struct instance){(int)(hash_text(name) % INT_MAX), name, NO_CPU, indom->instances.count});
}

static struct indom *make_builtin(struct indom_builder *builder, enum indom_kind kind,
                                  const char *key)
{
    uint32_t serial = ids_assign(builder->numbering.ids, ID_INDOM, key) ?: (uint32_t)kind;

    return builder->catalog->builtin_indoms[kind] = indom_numbered(builder, serial, kind);
}

void indoms_make_builtin(struct indom_builder *builder, const struct collector *collector)
{
    struct catalog *catalog = builder->catalog;
    struct series_set *set = collector_series(collector);
    struct indom *names;

    make_builtin(builder, INDOM_GROUPS, "groups");
    make_builtin(builder, INDOM_EVENTS, "events");
    make_builtin(builder, INDOM_PROBLEMS, "problems");
    for (enum target_kind target = TARGET_CGROUP; target < TARGET_KINDS; target++) {
        struct indom *indom =
            make_builtin(builder, indom_kind_of_rows(target), target_rules(target)->indom_key);

        indom->target = target;
        indom->rows = collector_rows(collector, target);
    }
    names = make_builtin(builder, INDOM_NAMES, "cgroup names");
    names->target = TARGET_CGROUP;
    names->rows = collector_rows(collector, TARGET_CGROUP);
    add_instances(builder, catalog->builtin_indoms[INDOM_GROUPS], &set->group_enabled);
    add_instances(builder, catalog->builtin_indoms[INDOM_GROUPS], &set->group_running);
    list_each (series, &set->outputs)
        add_named(builder, INDOM_EVENTS, (*series)->name);
}

void indom_list_problems(struct catalog *catalog)
{
    struct indom_builder builder = {.catalog = catalog};
    struct table counts = {0};

    list_each (problem, &catalog->problems.list) {
        unsigned *count = table_get_or_add(&catalog->pool, &counts, &problem->line,
                                           sizeof(problem->line), sizeof(*count));
        const char *name =
            problem->line ? pool_printf(&catalog->pool, "line%d", problem->line) : "agent";

        if (++*count > 1)
            name = pool_printf(&catalog->pool, "%s.%u", name, *count);
        add_named(&builder, INDOM_PROBLEMS, name);
    }
}
