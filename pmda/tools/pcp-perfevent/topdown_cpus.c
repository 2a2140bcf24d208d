/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_cpus.h"

#include <err.h>
#include <inttypes.h>

#include "common/text.h"
#include "config/config.h"

enum {
    INSTANCES_LISTED_MAX = 256
};

struct chooser {
    struct pool *pool;
    const char *typed; /* sanitized */
    int deepest;
    text_list instances;   /* of the tree by CPU */
    struct idset cpus;     /* those of them that are CPUs */
    cpu_place_list places; /* empty unless the source is this machine */
    struct cpu_choice choice;
};

static const char *cpu_name(struct pool *pool, uint64_t cpu)
{
    return pool_printf(pool, "cpu%" PRIu64, cpu);
}

/* An archive does not say where its CPUs are, but one of this machine need not. */
static bool is_of_this_machine(const struct chooser *chooser, const struct invocation *invocation,
                               const struct machine *here)
{
    char host[MAXHOSTNAMELEN + 1] = "";

    if (!invocation->archive)
        return source_is_local(invocation);
    gethostname(host, MAXHOSTNAMELEN);
    return strcmp(client_host(chooser->pool), host) == 0 &&
           strcmp(idset_format(chooser->pool, &chooser->cpus),
                  idset_format(chooser->pool, &here->topology.online)) == 0;
}

/* NULL if they are not known. */
static const char *cpus_in(const struct chooser *chooser, const char *name)
{
    struct idset cpus = cpus_named(chooser->pool, &chooser->places, name);

    return cpus.ranges.count ? idset_format(chooser->pool, &cpus) : NULL;
}

static void select_cpu(struct chooser *chooser, uint64_t cpu)
{
    const char *name = cpu_name(chooser->pool, cpu);
    struct tree_selection selection = {{name, .cpus = text_after(name, "cpu")}, .instance = name};

    list_each (place, &chooser->places) {
        if (place->cpu == cpu) {
            selection.places = place->names;
            selection.subject.core_type = place->core_type;
        }
    }
    list_add(chooser->pool, &chooser->choice.selections, selection);
}

/* On a hybrid CPU a formula's instance is such as cpu_atom/socket0. False if the tree has none. */
static bool select_instances(struct chooser *chooser, struct tree tree)
{
    struct pool *pool = chooser->pool;
    text_list instances = tree_instances(pool, &tree);

    list_each (instance, &instances) {
        const char *slash = strchr(*instance, '/');
        struct subject subject = {*instance, .cpus = cpus_in(chooser, *instance)};

        if (tree.is_of_totals)
            subject.core_type = *instance;
        if (slash && !text_after(*instance, "socket") && strcmp(slash + 1, chooser->typed) == 0)
            subject.core_type = pool_slice(pool, *instance, (size_t)(slash - *instance));
        else if (strcmp(*instance, chooser->typed) != 0)
            continue;
        list_add(pool, &chooser->choice.selections, {subject, .instance = *instance});
    }
    if (chooser->choice.selections.count)
        chooser->choice.tree = tree;
    return chooser->choice.selections.count > 0;
}

/* On a hybrid CPU, a socket's level 1 would be over both core types, and its level 2 over one. */
static bool select_served(struct chooser *chooser)
{
    struct pool *pool = chooser->pool;
    bool is_hybrid = chooser->places.count && chooser->places.at[0].core_type;

    if (select_instances(chooser, tree_find(pool, NULL, chooser->deepest)))
        return true;
    for (int unit = 0; unit < AGGREGATIONS && !is_hybrid; unit++) {
        const char *prefix = pool_printf(pool, "by.%s.", aggregation_name((enum aggregation)unit));

        if (select_instances(chooser, tree_find(pool, prefix, chooser->deepest)))
            return true;
    }
    return false;
}

static struct tree_selection *group_for(struct chooser *chooser, const char *title,
                                        const char *core_type)
{
    struct pool *pool = chooser->pool;
    selection_list *selections = &chooser->choice.selections;

    if (core_type)
        title = pool_printf(pool, "%s, %s", title, core_type);
    list_each (selection, selections)
        if (strcmp(selection->subject.title, title) == 0)
            return selection;
    /* No instance's name has a colon. */
    list_add(pool, selections,
             {{title, .core_type = core_type}, .instance = pool_printf(pool, "group: %s", title)});
    table_add_text(pool, &list_last(selections)->members, chooser->typed);
    return list_last(selections);
}

/* Empty if it is not known. */
static const char *core_of(const struct cpu_place *place)
{
    return place->cores.count ? *list_last(&place->cores) : "";
}

/* `split_cores` are those that have a CPU which was not chosen. */
static void add_to_group(struct chooser *chooser, const char *title,
                         const struct table *split_cores, const struct cpu_place *place)
{
    struct pool *pool = chooser->pool;
    struct tree_selection *group = group_for(chooser, title, place->core_type);

    table_add_text(pool, &group->members, cpu_name(pool, place->cpu));
    list_each (core, &place->cores)
        table_add_text(pool, &group->members, *core);
    idset_add(pool, &group->cpus, place->cpu, place->cpu);
    if (table_get_text(split_cores, core_of(place)))
        group->splits_cores = true;
}

/* A hybrid CPU's core types have a group each. */
static void select_group(struct chooser *chooser, const char *title, const struct idset *cpus)
{
    struct table split_cores = {0};

    list_each (place, &chooser->places)
        if (!idset_has(cpus, place->cpu))
            table_add_text(chooser->pool, &split_cores, core_of(place));
    list_each (place, &chooser->places)
        if (idset_has(cpus, place->cpu))
            add_to_group(chooser, title, &split_cores, place);
    if (!chooser->places.count)
        idset_each (cpu, cpus)
            add_to_group(chooser, title, &split_cores, &(struct cpu_place){.cpu = cpu});
    list_each (group, &chooser->choice.selections)
        group->subject.cpus = idset_format(chooser->pool, &group->cpus);
}

/* Where nodes are by core, the instances' names say which socket they are in. */
static void select_cores(struct chooser *chooser)
{
    list_each (instance, &chooser->instances)
        if (text_after(text_after(*instance, chooser->typed) ?: "", "/"))
            table_add_text(chooser->pool, &group_for(chooser, chooser->typed, NULL)->members,
                           *instance);
}

static const char *instances_text(const struct chooser *chooser)
{
    return text_join(chooser->pool, &chooser->instances, ", ", INSTANCES_LISTED_MAX);
}

static void choose_by_name(struct chooser *chooser)
{
    struct pool *pool = chooser->pool;
    struct idset cpus = cpus_named(pool, &chooser->places, chooser->typed);
    struct tree level_1 = tree_find(pool, "", 1), by_cpu = chooser->choice.tree;

    if (select_served(chooser) || !by_cpu.nodes.count)
        return;
    if (select_instances(chooser, level_1))
        chooser->choice.tree = by_cpu;
    else if (cpus.ranges.count)
        select_group(chooser, chooser->typed, &cpus);
    else if (!select_instances(chooser, by_cpu))
        select_cores(chooser);
    if (chooser->choice.selections.count)
        return;
    if (chooser->places.count)
        errx(EXIT_FAILURE, "%s", cpus_why_unnamed(pool, &chooser->places, chooser->typed));
    errx(EXIT_FAILURE,
         "the tree has no %s, and it is not known which CPUs that is; list them for -C, add the "
         "unit to [agent] per, or give one of %s",
         chooser->typed, instances_text(chooser));
}

static void choose_by_number(struct chooser *chooser, const struct idset *cpus)
{
    struct pool *pool = chooser->pool;

    if (!chooser->choice.tree.nodes.count)
        return;
    idset_each (cpu, cpus)
        if (chooser->cpus.ranges.count && !idset_has(&chooser->cpus, cpu))
            errx(EXIT_FAILURE, "the tree has no %s; give -C one of %s", cpu_name(pool, cpu),
                 instances_text(chooser));
    if (chooser->places.count)
        cpus_require(pool, &chooser->places, cpus);
    chooser->choice.lacks_places = !chooser->places.count;
    if (idset_size(cpus) == 1)
        select_cpu(chooser, idset_highest(cpus));
    else
        select_group(chooser, pool_printf(pool, "CPUs %s", idset_format(pool, cpus)), cpus);
}

struct cpu_choice cpus_choose(struct invocation *invocation, const struct machine *here,
                              int deepest)
{
    struct pool *pool = &invocation->pool;
    struct chooser chooser = {pool, text_sanitize(pool_copy(pool, invocation->cpu)), deepest,
                              .choice.tree = tree_find(pool, "", deepest)};
    struct idset listed = cpus_listed(pool, chooser.typed);
    uint64_t cpu;

    chooser.instances = tree_instances(pool, &chooser.choice.tree);
    if (chooser.choice.tree.nodes.count && !chooser.instances.count)
        errx(EXIT_FAILURE, "the tree is counted only for the machine; leave out -C");
    list_each (instance, &chooser.instances)
        if (instance_is_cpu(*instance) && text_to_number(text_after(*instance, "cpu"), &cpu))
            idset_add(pool, &chooser.cpus, cpu, cpu);
    if (is_of_this_machine(&chooser, invocation, here))
        chooser.places = cpu_places(pool, here);
    if (listed.ranges.count)
        choose_by_number(&chooser, &listed);
    else
        choose_by_name(&chooser);
    return chooser.choice;
}
