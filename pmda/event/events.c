/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Walks the config's sections, in the order that gives names and descriptors to the first comer. */
#include "event/resolver.h"

#include <string.h>

#include "common/spelling.h"
#include "common/text.h"
#include "machine/pfm.h"

static const char *prefixed(struct resolver *resolver, const struct request *request,
                            const char *name)
{
    return request->per_cgroup ? pool_printf(resolver->pool, "cgroup.%s", name) : name;
}

static void refuse(struct resolver *resolver, const struct request *request, const char *name,
                   const char *reason)
{
    output_refuse(resolver,
                  (struct output){.kind = request->per_cgroup ? OUTPUT_CGROUP : OUTPUT_HWCOUNTER,
                                  .origin = request->entry->origin,
                                  .optional = request->optional,
                                  .name = prefixed(resolver, request, name)},
                  severity_unless(request->optional, SEVERITY_ERROR), reason);
}

/* One event of a line, or all of one {a,b}, which stand or fall together. */
static void add_specs(struct resolver *resolver, struct request request, size_t count)
{
    const struct spec *first = request.spec;
    bool is_explicit_group = first->group && !strchr(first->group_modifiers, 'W');
    event_list events = {0};
    const char *error = NULL;

    for (; request.spec < first + count && !error && events.count <= EXPANSION_MAX; request.spec++)
        error = request_resolve(resolver, &request, &events);
    if (is_explicit_group && (error = error ?: bond_tie(resolver, &events)))
        events.count = 0;
    if (error && events.count)
        problem_add(resolver->problems, severity_unless(request.optional, SEVERITY_ERROR),
                    request.entry->origin, "%s", error);
    for (size_t i = 0; i < count && error && !events.count; i++)
        refuse(resolver, &request, name_of_spec(resolver, &first[i]), error);
    list_each (event, &events)
        if ((error =
                 output_add_event(resolver, prefixed(resolver, &request, (*event)->name), *event)))
            refuse(resolver, &request, (*event)->name, error);
}

static void add_entry(struct resolver *resolver, struct request request)
{
    const spec_list *specs = &request.entry->specs;

    request.optional = request.entry->optional;
    for (size_t i = 0, count; i < specs->count && !resolver_is_full(resolver); i += count) {
        request.spec = &specs->at[i];
        for (count = 1; i + count < specs->count; count++)
            if (!request.spec->group || specs->at[i + count].group != request.spec->group ||
                strchr(request.spec->group_modifiers, 'W'))
                break;
        add_specs(resolver, request, count);
    }
}

/* Stock hands out the turns of cpu_rr and node_rr from a static section's last line upwards. */
static void add_entries(struct resolver *resolver, const entry_list *entries,
                        struct request request, size_t turns_taken[PLACEMENT_LIST + 1])
{
    size_t *rotation_length = pool_alloc(resolver->pool, entries->count, sizeof(*rotation_length));

    for (size_t n = 0; n < entries->count; n++) {
        size_t i = request.in_static_section ? entries->count - 1 - n : n;
        enum placement placement = entries->at[i]->placement;

        if (placement == PLACEMENT_CPU_RR || placement == PLACEMENT_NODE_RR)
            rotation_length[i] = turns_taken[placement]++;
    }
    for (size_t i = 0; i < entries->count; i++) {
        request.entry = entries->at[i];
        request.turn = rotation_length[i];
        add_entry(resolver, request);
    }
}

static bool section_matches(const struct static_section *section, const text_list *active)
{
    list_each (name, &section->pmus)
        list_each (pmu, active)
            if (text_alike(*name, *pmu))
                return true;
    return false;
}

static void choose_section(struct resolver *resolver)
{
    const struct config *config = resolver->config;
    struct event_set *set = resolver->set;
    text_list active = pfm_active_pmus(resolver->pool);
    struct spelling spelling = spelling_start(config->sections.at[0]->header);

    set->libpfm_pmus = active.count ? text_join(resolver->pool, &active, ", ", 12) : "none";
    list_each (section, &config->sections) {
        if (!section_matches(*section, &active))
            continue;
        if (set->section)
            problem_add(
                resolver->problems, SEVERITY_NOTE, (*section)->origin,
                "[%.100s] matches too, but only the first match, [%.100s], is used; move its "
                "events there to count them",
                (*section)->header, set->section->header);
        else
            set->section = *section;
    }
    if (set->section)
        return;
    if (config->sections.count == 1 && !pfm_knows_pmu(spelling.typed))
        spelling_offer_all(&spelling, &active);
    problem_add(resolver->problems, SEVERITY_WARNING, config->sections.at[0]->origin,
                "no static section names a PMU that libpfm finds here (%s); %s", set->libpfm_pmus,
                spelling_advice(resolver->pool, &spelling,
                                "add one of those to a header, or use [dynamic]"));
}

struct event_set *events_resolve(const struct config *config, struct machine *machine,
                                 bool old_names)
{
    struct pool first = {0};
    struct event_set *set = pool_new(&first, struct event_set);
    struct resolver resolver = {.pool = &set->pool,
                                .problems = &set->problems,
                                .config = config,
                                .machine = machine,
                                .set = set,
                                .old_names = old_names};
    size_t rotation_length[PLACEMENT_LIST + 1] = {0};

    set->pool = first;
    set->problems.pool = &set->pool;
    idset_each (cpu, &machine->topology.online)
        if (cpu_is_allowed(&resolver, (int)cpu))
            list_add(&set->pool, &set->cpus, (int)cpu);
    if (!set->cpus.count && !machine->cpus_error)
        problem_add(
            &set->problems, SEVERITY_ERROR, (struct origin){config->path, 0},
            "[agent] cpus allows no CPU that is online, so nothing counts; choose from %.200s",
            idset_format(&set->pool, &machine->topology.online));
    outputs_begin(&resolver);
    if (config->sections.count)
        choose_section(&resolver);
    if (set->section)
        add_entries(&resolver, &set->section->entries, (struct request){.in_static_section = true},
                    rotation_length);
    add_entries(&resolver, &config->dynamic, (struct request){0}, rotation_length);
    list_each (use, &config->bundles)
        bundle_resolve(&resolver, use, false);
    list_each (section, &config->derived)
        derived_resolve(&resolver, *section);
    add_entries(&resolver, &config->cgroups.entries, (struct request){.per_cgroup = true},
                rotation_length);
    list_each (use, &config->cgroups.bundles)
        bundle_resolve(&resolver, use, true);
    /* It comes first, or the problems that led to it would crowd it out. */
    if (resolver_is_full(&resolver)) {
        struct problems earlier = set->problems;

        set->problems = (struct problems){.pool = &set->pool};
        problem_add(&set->problems, SEVERITY_ERROR, (struct origin){config->path, 0},
                    "its events take more than %d MiB of memory, and the rest are ignored; shorten "
                    "the file",
                    RESOLVED_SIZE_MAX >> 20);
        problems_merge(&set->problems, &earlier);
    }
    outputs_finish(&resolver);
    return set;
}

void events_free(struct event_set *set)
{
    if (set)
        pool_free(&set->pool);
}
