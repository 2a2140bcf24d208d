/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walks the config's sections. Names and descriptors go to the earlier ones first. */
#include "event/event.h"

#include <string.h>

#include "event/aggregation.h"
#include "event/bundles.h"
#include "event/derived.h"
#include "event/explicit_group.h"
#include "event/metrics.h"
#include "event/names.h"
#include "event/static_section.h"

struct walk {
    struct resolver resolver;
    struct outputs outputs;
    size_t round_robin[PLACEMENT_LIST + 1]; /* how many lines have had each CPU option */
};

static const char *output_name(struct walk *walk, const struct request *request, const char *name)
{
    const char *prefix = target_rules(request->target)->name_prefix;

    return *prefix ? pool_printf(&walk->outputs.set->pool, "%s%s", prefix, name) : name;
}

static void refuse(struct walk *walk, const struct request *request, const char *name,
                   const char *reason)
{
    outputs_refuse(&walk->outputs,
                   (struct output){.kind = output_kind_for_event(request->target),
                                   .target = request->target,
                                   .origin = request->entry->origin,
                                   .optional = request->optional,
                                   .name = output_name(walk, request, name)},
                   SEVERITY_ERROR, reason);
}

/* perf's W modifier lets a group be split, so its events stand or fall one by one. */
static bool is_in_explicit_group(const struct spec *spec)
{
    return spec->group && !strchr(spec->group_modifiers, 'W');
}

/* Takes one event, or the `count` events of one {a,b}, which are refused together. */
static void add_specs(struct walk *walk, struct request request, size_t count)
{
    struct event_set *set = walk->outputs.set;
    const struct spec *first = request.spec;
    event_list events = {0};
    const char *error = NULL;

    for (; request.spec < first + count && !error && events.count <= EXPANSION_MAX; request.spec++)
        error = resolver_resolve(&walk->resolver, &request, &events);
    if (is_in_explicit_group(first)) {
        error = error ?: explicit_group_make(set, &events);
        if (error)
            events.count = 0;
    }
    if (error && events.count)
        problem_add(&set->problems, request.optional ? SEVERITY_NOTE : SEVERITY_ERROR,
                    request.entry->origin, "%s", error);
    for (size_t i = 0; i < count && error && !events.count; i++)
        refuse(walk, &request, name_of_spec(&set->pool, &first[i], walk->resolver.old_names),
               error);
    list_each (event, &events) {
        const char *name = (*event)->name;

        if ((error = outputs_add_event(&walk->outputs, output_name(walk, &request, name), *event)))
            refuse(walk, &request, name, error);
    }
}

/* Groups the set's events from index `first` on. */
static void add_weak_group(struct event_set *set, const struct request *request, size_t first)
{
    struct weak_group group = {.origin = request->entry->origin, .name = "the {...}:W group"};

    for (size_t i = first; i < set->events.count; i++)
        list_add(&set->pool, &group.events, set->events.at[i]);
    list_add(&set->pool, &set->weak_groups, group);
}

static void add_entry(struct walk *walk, struct request request)
{
    const spec_list *specs = &request.entry->specs;
    struct event_set *set = walk->outputs.set;

    request.optional = request.entry->optional;
    for (size_t i = 0, count; i < specs->count && !events_are_full(set); i += count) {
        size_t first_event = set->events.count;

        request.spec = &specs->at[i];
        count = 1;
        while (request.spec->group && i + count < specs->count &&
               specs->at[i + count].group == request.spec->group)
            count++;
        if (count == 1 || is_in_explicit_group(request.spec)) {
            add_specs(walk, request, count);
            continue;
        }
        for (; request.spec < &specs->at[i + count] && !events_are_full(set); request.spec++)
            add_specs(walk, request, 1);
        add_weak_group(set, &request, first_event);
    }
}

/* Stock numbers the cpu_rr and node_rr lines of a static section from the last one upwards. */
static void add_entries(struct walk *walk, const entry_list *entries, struct request request)
{
    size_t *positions = pool_alloc(&walk->outputs.set->pool, entries->count, sizeof(*positions));

    for (size_t n = 0; n < entries->count; n++) {
        size_t i = request.in_static_section ? entries->count - 1 - n : n;
        enum placement placement = entries->at[i]->placement;

        if (placement == PLACEMENT_CPU_RR || placement == PLACEMENT_NODE_RR)
            positions[i] = walk->round_robin[placement]++;
    }
    for (size_t i = 0; i < entries->count; i++) {
        request.entry = entries->at[i];
        request.round_robin = positions[i];
        add_entry(walk, request);
    }
}

/* An empty list allows every name. */
static void merge_names(struct pool *pool, text_list *names, const text_list *more)
{
    text_list both = {0};

    if (names->count && more->count) {
        list_each (name, names)
            list_add(pool, &both, *name);
        list_each (name, more)
            list_add(pool, &both, *name);
    }
    *names = both;
}

/* A bundle that several sections name is counted once, for them all. */
static void merge_use(struct pool *pool, bundle_use_list *uses, const struct bundle_use *use)
{
    list_each (known, uses) {
        if (known->bundle == use->bundle) {
            known->sections |= use->sections;
            known->optional &= use->optional;
            known->is_spare &= use->is_spare;
            merge_names(pool, &known->variants, &use->variants);
            merge_names(pool, &known->outputs, &use->outputs);
            return;
        }
    }
    list_add(pool, uses, *use);
}

/* A section that counts cycles and instructions gets the bundle ipc, so that IPC has one name. */
static void add_row_bundles(struct walk *walk, enum target_kind target)
{
    struct pool *pool = &walk->outputs.set->pool;
    const cgroup_section_list *sections = sections_for(walk->resolver.config, target);
    bundle_use_list uses = {0};

    list_each (section, sections)
        list_each (use, &(*section)->bundles)
            merge_use(pool, &uses, use);
    list_each (section, sections) {
        const struct bundle_use ipc = {(*section)->origin, (*section)->ipc, .optional = true,
                                       .sections = (*section)->bit};

        if (ipc.bundle && bundle_is_counted(&walk->resolver, &ipc, target))
            merge_use(pool, &uses, &ipc);
    }
    bundles_resolve(&walk->resolver, &walk->outputs, &uses, target);
}

static void add_for_rows(struct walk *walk, enum target_kind target)
{
    list_each (section, sections_for(walk->resolver.config, target))
        add_entries(walk, &(*section)->entries,
                    (struct request){.target = target, .sections = (*section)->bit});
    add_row_bundles(walk, target);
    metrics_resolve(&walk->resolver, &walk->outputs, target);
}

static void list_cpus(struct resolver *resolver)
{
    const struct idset *online = &resolver->machine->topology.online;
    struct event_set *set = resolver->set;

    idset_each (cpu, online) {
        if (!placer_allows(&resolver->placer, (int)cpu))
            continue;
        list_add(&set->pool, &set->cpus, (int)cpu);
        idset_add(&set->pool, &resolver->counted_cpus, cpu, cpu);
    }
    if (!set->cpus.count && !resolver->machine->cpus_error)
        problem_add(
            &set->problems, SEVERITY_ERROR, (struct origin){resolver->config->path, 0},
            "[agent] cpus allows no CPU that is online, so nothing counts; choose from %.200s",
            idset_format(&set->pool, online));
}

/* This problem goes first, since the list may already be full. */
static void report_full(struct event_set *set, const struct config *config)
{
    struct problems earlier = set->problems;

    set->problems = (struct problems){.pool = &set->pool};
    problem_add(&set->problems, SEVERITY_ERROR, (struct origin){config->path, 0},
                "its events take more than %d MiB of memory, and the rest are ignored; shorten "
                "the file",
                RESOLVED_SIZE_MAX >> 20);
    problems_merge(&set->problems, &earlier);
}

struct event_set *events_resolve(const struct config *config, struct machine *machine,
                                 bool old_names)
{
    struct event_set *set = events_new();
    struct walk walk = {.resolver = {.set = set,
                                     .config = config,
                                     .machine = machine,
                                     .old_names = old_names,
                                     .placer = {.problems = &set->problems,
                                                .topology = &machine->topology,
                                                .allowed_cpus = &config->cpus}}};

    event_tables_begin(machine, config->tables, config->cpuid);
    list_cpus(&walk.resolver);
    outputs_init(&walk.outputs, set);
    if (config->sections.count)
        static_section_choose(set, config);
    if (set->section)
        add_entries(&walk, &set->section->entries, (struct request){.in_static_section = true});
    add_entries(&walk, &config->dynamic, (struct request){.target = TARGET_SYSTEM});
    bundles_resolve(&walk.resolver, &walk.outputs, &config->bundles, TARGET_SYSTEM);
    list_each (output, &set->outputs)
        if ((*output)->kind == OUTPUT_HWCOUNTER)
            placer_check_output(&walk.resolver.placer, *output);
    outputs_add_short_names(&walk.outputs);
    derived_resolve(&walk.resolver, &walk.outputs);
    metrics_resolve(&walk.resolver, &walk.outputs, TARGET_SYSTEM);
    for (enum target_kind target = TARGET_CGROUP; target < TARGET_KINDS; target++)
        add_for_rows(&walk, target);
    event_tables_end(machine, &set->problems);
    outputs_finish(&walk.outputs);
    aggregates_add(&walk.resolver);
    if (events_are_full(set))
        report_full(set, config);
    return set;
}
