/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/metric_names.h"

#include <string.h>
#include <strings.h>

#include "common/spelling.h"
#include "common/text.h"
#include "event/generic.h"
#include "event/hints.h"

/* The tables' look-up takes '-' and '.' for '_', which could turn an event into a metric. */
static bool is_called(const struct table_metric *metric, const char *name)
{
    return strcasecmp(metric->perf_name, name) == 0 ||
           strcasecmp(metric->definition.name, name) == 0;
}

static bool is_for_some_core(const struct machine *machine, const struct table_metric *metric)
{
    list_each (core, &machine->cores)
        if (event_tables_metric_is_for(machine, metric, *core))
            return true;
    return false;
}

/* A metric whose Unit is an uncore PMU suits any core type. */
static const struct definition *table_formula(struct machine *machine, struct pmu *core,
                                              const char *name)
{
    table_metric_list named = event_tables_find_metric(machine, name);

    list_each (metric, &named)
        if (is_called(*metric, name) && (event_tables_metric_is_for(machine, *metric, core) ||
                                         !is_for_some_core(machine, *metric)))
            return &(*metric)->definition;
    return NULL;
}

/* A share often has the name of the count that it is made of, and a threshold means the share. */
static const struct definition *find_ratio(const struct compiler *compiler,
                                           const struct output *whole, const char *name)
{
    if (compiler->depth && !compiler_reference(compiler)->is_threshold &&
        bundle_output(whole->bundle, name))
        return NULL;
    return definitions_find(&whole->variant->ratios, name)
               ?: definitions_find(&whole->bundle->ratios, name);
}

const struct definition *metric_names_find(struct compiler *compiler, const char *name)
{
    struct metric_names *state = compiler->names.state;
    struct machine *machine = compiler->resolver->machine;
    const struct definition *found = NULL;
    bool is_in_formula = compiler->depth > 0;
    bool is_in_table = is_in_formula && compiler_reference(compiler)->definition->from_table;
    bool differs = false;

    if (state->request->bundle)
        return find_ratio(compiler, state->request->bundle, name);
    if (!is_in_table && text_is_identifier(name))
        found = definitions_find(&compiler->resolver->config->metrics.definitions, name);
    if (found)
        return found;
    if (is_in_formula && !is_in_table && formula_events_have_label(state->events, name))
        return NULL;
    found = table_formula(machine, compiler->core ?: machine->cores.at[0], name);
    list_each (core, &machine->cores)
        differs |= table_formula(machine, *core, name) != found;
    if (differs && !(compiler->core && found)) {
        state->differs_by_core = true;
        state->is_for_another_core = compiler->core != NULL;
        compiler->error = pool_printf(&compiler->resolver->set->pool,
                                      "%.100s is for another core type; choose another", name);
    }
    return found;
}

static void compare_formulas(struct resolver *resolver, struct spelling *spelling, bool groups_too)
{
    const table_metric_list *metrics = event_tables_metrics(resolver->machine);

    list_each (definition, &resolver->config->metrics.definitions.list) {
        spelling_compare(spelling, (*definition)->name);
        if (groups_too)
            spelling_compare_all(spelling, &(*definition)->groups);
    }
    list_each (metric, metrics) {
        spelling_compare(spelling, (*metric)->definition.name);
        if (groups_too)
            spelling_compare_all(spelling, &(*metric)->definition.groups);
    }
}

static const char *with_backslashes(struct pool *pool, const char *name)
{
    text_list words = text_split(pool, name, "-");

    return text_join(pool, &words, "\\-", SIZE_MAX);
}

static const char *explain_unknown(struct compiler *compiler, const struct expr *name,
                                   const char *error)
{
    const struct metric_names *state = compiler->names.state;
    struct resolver *resolver = compiler->resolver;
    struct pool *pool = &resolver->set->pool;
    struct spelling spelling = spelling_start(name->name);
    const struct formula_input *unused;

    if (name->hyphenated && !formula_events_find(state->events, state->request, compiler->core,
                                                 name->hyphenated, AUTHOR_USER_TESTING, &unused))
        return pool_printf(pool, "in a formula '-' subtracts; write the event as %s",
                           with_backslashes(pool, name->hyphenated));
    if (name->op == EXPR_SOURCE_COUNT &&
        (definitions_find(&resolver->config->metrics.definitions, name->name) ||
         event_tables_find_metric(resolver->machine, name->name).count))
        return pool_printf(
            pool, "source_count() takes an event, and %.100s is a formula; name one of its events",
            name->name);
    if (text_is_identifier(name->name) && hint_take(&resolver->hints_given))
        compare_formulas(resolver, &spelling, false);
    if (!spelling_is_typo(&spelling) ||
        text_alike(spelling.nearest, compiler_reference(compiler)->definition->name))
        return error;
    return pool_printf(pool, "unknown name '%.100s'; %s", name->name,
                       spelling_advice(pool, &spelling, NULL));
}

/*
 * A table's formula may name no core type, and yet have an event that only some types count. Over
 * the machine it would set their count against the instructions or cycles of all.
 */
static void check_core_types(struct compiler *compiler, const char *name)
{
    struct metric_names *state = compiler->names.state;
    const struct machine *machine = compiler->resolver->machine;
    const struct formula_input *input;

    if (!machine_is_hybrid(machine) ||
        formula_events_find(state->events, state->request, NULL, name, AUTHOR_TABLE, &input))
        return;
    list_each (core, &machine->cores) {
        if (formula_input_counts_on(input, *core))
            continue;
        state->differs_by_core = true;
        state->is_for_another_core |= *core == compiler->core;
    }
}

static const char *find_event(struct compiler *compiler, const struct expr *name,
                              const struct formula_input **input)
{
    const struct metric_names *state = compiler->names.state;
    bool from_table = compiler_reference(compiler)->definition->from_table;
    enum author user = name->op == EXPR_HAS_EVENT ? AUTHOR_USER_TESTING : AUTHOR_USER;
    enum author author = from_table ? AUTHOR_TABLE : user;
    const char *error = formula_events_find(state->events, state->request, compiler->core,
                                            name->name, author, input);

    if (from_table && name->op != EXPR_HAS_EVENT)
        check_core_types(compiler, name->name);
    if (error && (text_ends(name->name, "/R") || text_ends(name->name, ":R")))
        return pool_printf(&compiler->resolver->set->pool,
                           "%.100s is a retirement latency, which perf samples, and the tables "
                           "give no mean for it; %s",
                           name->name,
                           from_table ? "choose another metric"
                                      : "write a number of cycles in its place");
    return error && author == AUTHOR_USER ? explain_unknown(compiler, name, error) : error;
}

static const char *find_output(struct compiler *compiler, const struct expr *name,
                               const struct formula_input **found)
{
    struct metric_names *state = compiler->names.state;
    const struct output *whole = state->request->bundle;
    struct pool *pool = &compiler->resolver->set->pool;
    const char *full_name = pool_printf(pool, "%s.%s", whole->name, name->name);
    const struct output *output = outputs_find(state->events->outputs, full_name);
    struct formula_input *input = table_get_text(&state->outputs, full_name);

    if (!output || output->refusal || output->bundle != whole->bundle) {
        state->lacks_output |= bundle_output(whole->bundle, name->name) != NULL;
        return pool_printf(pool, "it needs %s, which is not counted here", full_name);
    }
    if (!input) {
        input = pool_new(pool, struct formula_input);
        *input = (struct formula_input){full_name, output->operands, .is_output = true};
        table_put_text(pool, &state->outputs, full_name, input);
    }
    if (compiler->depth == 1 && name->op == EXPR_NAME)
        formula_input_list_events(pool, input, &state->output_events);
    *found = input;
    return NULL;
}

const char *metric_names_key(struct pool *pool, const struct formula_request *request,
                             const struct pmu *core, const struct definition *definition)
{
    return pool_printf(pool, "%p %p %d %s", (const void *)definition, (const void *)core,
                       request->target, request->modifiers);
}

static const struct program *existing(struct compiler *compiler, const struct definition *formula)
{
    const struct metric_names *state = compiler->names.state;

    if (!state->programs)
        return NULL;
    return table_get_text(state->programs, metric_names_key(&compiler->scratch, state->request,
                                                            compiler->core, formula));
}

struct compiler_names metric_names_for(struct metric_names *state)
{
    return (struct compiler_names){
        metric_names_find, state->request->bundle ? find_output : find_event, existing, state};
}

static bool is_chosen(const struct definition *definition, const char *name)
{
    list_each (group, &definition->groups)
        if (text_alike(*group, name))
            return true;
    return text_alike(definition->name, name) || text_alike(name, "all") ||
           (text_alike(name, "No_group") && !definition->groups.count);
}

text_list metric_names_chosen(struct resolver *resolver, const char *name)
{
    const struct definitions *own = &resolver->config->metrics.definitions;
    const struct definition *named = definitions_find(own, name);
    struct pool *pool = &resolver->set->pool;
    table_metric_list metrics;
    text_list chosen = {0};

    if (named) {
        list_add(pool, &chosen, named->name);
        return chosen;
    }
    list_each (definition, &own->list)
        if (is_chosen(*definition, name))
            list_add(pool, &chosen, (*definition)->name);
    if (text_alike(name, "all") || text_alike(name, "No_group"))
        metrics = *event_tables_metrics(resolver->machine);
    else
        metrics = event_tables_metrics_under(resolver->machine, name);
    list_each (metric, &metrics)
        if (is_chosen(&(*metric)->definition, name) || is_called(*metric, name))
            list_add(pool, &chosen, (*metric)->definition.name);
    return chosen;
}

const char *metric_names_explain(struct resolver *resolver, const char *name)
{
    struct pool *pool = &resolver->set->pool;
    struct spelling spelling = spelling_start(name);
    const char *why = event_tables_why_no_metrics(resolver->machine, pool);
    struct encoding unused;

    if (generic_find(pool, name, &unused) || event_tables_find(resolver->machine, name)->count)
        return pool_printf(pool,
                           "'%.80s' is an event and not a metric; move it under [dynamic], or "
                           "write NAME = FORMULA",
                           name);
    list_each (bundle, &resolver->config->bundle_names)
        if (text_alike(*bundle, name))
            return pool_printf(pool,
                               "'%s' is a bundle and not a metric of this CPU; move the line "
                               "under [bundles]",
                               name);
    /* The tables would not help. */
    if (why && text_after(name, "TopdownL") && machine_lacks_slots(resolver->machine))
        return pool_printf(pool, "'%.80s' cannot be counted: " NO_SLOTS_CURE, name);
    if (hint_take(&resolver->hints_given))
        compare_formulas(resolver, &spelling, true);
    return pool_printf(pool, "unknown metric or group '%.100s'; %s", name,
                       spelling_advice(pool, &spelling, why ?: LIST_CURE));
}
