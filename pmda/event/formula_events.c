/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/formula_events.h"

#include <string.h>

#include "common/text.h"
#include "event/modifiers.h"

struct found {
    struct formula_input input;
    const char *error;
};

static const cpu_map *cpus_of_core(struct formula_events *events, const cpu_map *all,
                                   const struct pmu *core)
{
    struct pool *pool = &events->resolver->set->pool;
    const void *key[] = {all, core};
    cpu_map *cpus = table_get(&events->cpu_maps, key, sizeof(key));

    if (cpus)
        return cpus;
    cpus = pool_new(pool, cpu_map);
    list_each (event_cpu, all)
        if (idset_has(&core->cpus, (uint64_t)event_cpu->cpu))
            list_add(pool, cpus, *event_cpu);
    table_put_copy(pool, &events->cpu_maps, key, sizeof(key), cpus);
    return cpus;
}

static void keep_to_core(struct formula_events *events, struct event *event, const struct pmu *core)
{
    size_t kept = 0;

    list_each (evsel, &event->evsels) {
        if (pmu_has(evsel->pmu, PMU_CORE) && evsel->pmu != core)
            continue;
        if (evsel->pmu != core && !evsel->pmu->has_cpumask)
            evsel->cpus = cpus_of_core(events, evsel->cpus, core);
        event->evsels.at[kept++] = *evsel;
    }
    event->evsels.count = kept;
}

/* Each event with a name= becomes a line of its own, which counts on every CPU as formulas do. */
static void add_labels(struct formula_events *events, const entry_list *entries)
{
    struct pool *pool = &events->resolver->set->pool;

    list_each (entry, entries) {
        list_each (spec, &(*entry)->specs) {
            struct entry *alone;

            if (!spec->label || table_get_text(&events->labelled, spec->label))
                continue;
            alone = pool_new(pool, struct entry);
            *alone = (struct entry){.text = spec->text, .specs = {spec, 1, 0}};
            alone->parameters = (*entry)->parameters;
            table_put_text(pool, &events->labelled, spec->label, alone);
        }
    }
}

static const struct entry *labelled(struct formula_events *events, const char *name, size_t length)
{
    const struct resolver *resolver = events->resolver;

    if (!events->has_labels) {
        events->has_labels = true;
        if (resolver->set->section)
            add_labels(events, &resolver->set->section->entries);
        add_labels(events, &resolver->config->dynamic);
        for (enum target_kind target = TARGET_CGROUP; target <= TARGET_PROCESS; target++)
            list_each (section, sections_for(resolver->config, target))
                add_labels(events, &(*section)->entries);
    }
    return table_get(&events->labelled, name, length);
}

bool formula_events_have_label(struct formula_events *events, const char *name)
{
    return labelled(events, name, strlen(name)) != NULL;
}

/* A user's name= comes before any other meaning. It may have modifiers too, as in Branches:u. */
static struct entry *entry_for(struct formula_events *events, const struct formula_request *formula,
                               const char *name, enum author author, const char **error)
{
    struct pool *pool = &events->resolver->set->pool;
    size_t length = strcspn(name, ":");
    const char *modifiers = name + length + (name[length] == ':');
    const struct entry *own = author == AUTHOR_TABLE ? NULL : labelled(events, name, length);
    struct entry *entry;
    struct spec *spec;

    if (!own || !modifiers_valid(modifiers))
        return entry_parse(pool, formula->origin, name, error);
    entry = memcpy(pool_new(pool, struct entry), own, sizeof(*own));
    spec = entry->specs.at = memcpy(pool_new(pool, struct spec), own->specs.at, sizeof(*spec));
    entry->origin = formula->origin;
    spec->modifiers =
        pool_printf(pool, "%s%s%s", spec->modifiers, spec->group_modifiers, modifiers);
    spec->group = 0;
    /* With other modifiers it is another event, which needs a name of its own. */
    if (*modifiers || *formula->modifiers)
        spec->text = spec->label =
            pool_printf(pool, "%s_%s%s", spec->label, modifiers, formula->modifiers);
    return entry;
}

/* Takes the last term off "msr/tsc,cpu=cpu_core/", and returns that core type; or else NULL. */
static const struct pmu *take_core_term(const struct machine *machine, term_list *terms)
{
    const struct term *last = terms->count ? list_last(terms) : NULL;

    if (!last || !last->value || !text_alike(last->name, "cpu"))
        return NULL;
    list_each (core, &machine->cores) {
        if (text_alike((*core)->name, last->value)) {
            terms->count--;
            return *core;
        }
    }
    return NULL;
}

static const char *find(struct formula_events *events, const struct formula_request *formula,
                        const struct pmu *core, enum author author, struct formula_input *input)
{
    struct pool *pool = &events->resolver->set->pool;
    struct request request = {.target = formula->target,
                              .optional = formula->optional,
                              .in_formula = true,
                              .without_hints = author != AUTHOR_USER};
    const char *error;
    struct entry *entry = entry_for(events, formula, input->name, author, &error);
    const struct pmu *named_core;
    event_list resolved = {0};

    if (!entry)
        return error;
    if (entry->specs.count != 1)
        return pool_printf(pool, "'%.80s' is several events; add them up with +", input->name);
    named_core = take_core_term(events->resolver->machine, &entry->specs.at->terms);
    if (named_core && core && named_core != core)
        return pool_printf(pool, "'%.80s' is for another core type; write a formula for each",
                           input->name);
    core = core ?: named_core;
    entry->specs.at->group_modifiers = formula->modifiers;
    request.entry = entry;
    request.spec = entry->specs.at;
    if ((error = resolver_resolve(events->resolver, &request, &resolved)))
        return error;
    list_each (each, &resolved) {
        struct event *event = *each;

        if (!event->evsels.count)
            return pool_printf(pool, "%.80s is a constant; write its number", input->name);
        if (core)
            keep_to_core(events, event, core);
        list_each (evsel, &event->evsels)
            list_add(pool, &input->operands, {event, evsel, event->unit});
    }
    if (input->operands.count)
        return NULL;
    return pool_printf(pool, "%s has no event '%.80s'; write a formula for each core type",
                       core ? core->name : "the machine", input->name);
}

const char *formula_events_find(struct formula_events *events,
                                const struct formula_request *request, const struct pmu *core,
                                const char *name, enum author author,
                                const struct formula_input **input)
{
    struct pool *pool = &events->resolver->set->pool, scratch = {0};
    const char *key = pool_printf(&scratch, "%s %s %s %d %d", name, request->modifiers,
                                  core ? core->name : "", request->target, author);
    struct found *found = table_get_text(&events->found, key);

    if (!found) {
        found = pool_new(pool, struct found);
        found->input.name = pool_copy(pool, name);
        found->error = find(events, request, core, author, &found->input);
        table_put_text(pool, &events->found, pool_copy(pool, key), found);
    }
    pool_free(&scratch);
    *input = &found->input;
    return found->error;
}

const struct formula_input *formula_input_copy(struct pool *pool, const struct formula_input *input,
                                               event_list *copies)
{
    struct formula_input *copy = pool_new(pool, struct formula_input);

    copy->name = input->name;
    copy->operands.room = input->operands.count;
    copy->operands.at = pool_alloc(pool, input->operands.count, sizeof(struct operand));
    list_each (operand, &input->operands) {
        const evsel_list *evsels = &operand->event->evsels;
        struct event *event;

        if (operand->evsel != evsels->at)
            continue;
        event = memcpy(pool_new(pool, struct event), operand->event, sizeof(*event));
        event->evsels.room = evsels->count;
        event->evsels.at = memcpy(pool_alloc(pool, evsels->count, sizeof(struct evsel)), evsels->at,
                                  evsels->count * sizeof(struct evsel));
        list_each (evsel, &event->evsels)
            list_add(pool, &copy->operands, {event, evsel, operand->factor});
        list_add(pool, copies, event);
    }
    return copy;
}

const struct formula_input *formula_input_once_on_each_cpu(struct pool *pool,
                                                           const struct formula_input *input)
{
    struct formula_input *part = pool_new(pool, struct formula_input);
    struct idset covered = {0};

    *part = (struct formula_input){.name = input->name, .is_output = input->is_output};
    list_each (operand, &input->operands) {
        const cpu_map *cpus = operand->evsel->cpus;

        if (cpus->count && idset_has(&covered, (uint64_t)cpus->at[0].cpu))
            continue;
        list_each (event_cpu, cpus)
            idset_add(pool, &covered, (uint64_t)event_cpu->cpu, (uint64_t)event_cpu->cpu);
        list_add(pool, &part->operands, *operand);
    }
    return part->operands.count == input->operands.count ? input : part;
}

bool formula_input_counts_on(const struct formula_input *input, const struct pmu *core)
{
    bool has_core_event = false;

    list_each (operand, &input->operands) {
        if (operand->evsel->pmu == core)
            return true;
        has_core_event |= pmu_has(operand->evsel->pmu, PMU_CORE);
    }
    return !has_core_event;
}

void formula_input_list_events(struct pool *pool, const struct formula_input *input,
                               const_event_list *events)
{
    list_each (operand, &input->operands)
        if (operand_begins_event(&input->operands, operand))
            list_add(pool, events, operand->event);
}

/* One formula may say chip=? where another says chip=0. And :h is not :H, though they are alike. */
static bool is_same_event(const struct event *a, const struct event *b)
{
    const struct encoding *left = &a->evsels.at->encoding, *right = &b->evsels.at->encoding;

    if (text_alike(a->text, b->text))
        return left->flags == right->flags;
    return a->evsels.count == b->evsels.count && memcmp(left, right, sizeof(*left)) == 0;
}

static struct output *output_for(struct formula_events *events, const struct event *event)
{
    struct event_set *set = events->resolver->set;
    const char *name = text_lower(pool_printf(
        &set->pool, "formula.%sevent.%s", target_rules(event->target)->name_prefix, event->name));
    struct output *output = table_get_text(&events->served, name);
    const char *error;

    if (output && is_same_event(output->operands.at[0].event, event))
        return output;
    error =
        outputs_add(events->outputs, &(struct output){.kind = output_kind_for_event(event->target),
                                                      .target = event->target,
                                                      .origin = event->origin,
                                                      .name = name,
                                                      .help = event->help,
                                                      .optional = true,
                                                      .is_for_formulas = true});
    if (error) {
        problem_add(&set->problems, SEVERITY_NOTE, event->origin,
                    "%.80s counts for formulas, but is not served by itself: %s", event->text,
                    error);
        return NULL;
    }
    table_put_text(&set->pool, &events->served, name, *list_last(&set->outputs));
    return *list_last(&set->outputs);
}

const char *formula_events_add(struct formula_events *events, const struct formula_request *request,
                               const event_list *own)
{
    struct event_set *set = events->resolver->set;
    const char *error;

    set->formula_count++;
    list_each (event, own) {
        (*event)->origin = request->origin;
        (*event)->optional = request->optional;
        (*event)->formula = set->formula_count;
    }
    if ((error = events_add(set, own)))
        return error;
    list_each (event, own) {
        struct output *output = output_for(events, *event);

        if (output)
            list_each (evsel, &(*event)->evsels)
                list_add(&set->pool, &output->operands, {*event, evsel, (*event)->unit});
    }
    return NULL;
}
