/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Binds the lines of a [NAME:derived] section to events. The kernel then picks the alternative. */
#include "event/resolver.h"

#include <inttypes.h>
#include <string.h>

#include "common/spelling.h"

/* libpfm's events have no alias, so theirs is the one with the same encoding. */
static double scale_of(struct resolver *resolver, const struct evsel *evsel)
{
    struct pmu *pmu = evsel->pmu;

    if (evsel->alias)
        return pmu_alias_scale(pmu, evsel->alias);
    list_each (alias, pmu_aliases(pmu)) {
        struct term term = {*alias, NULL};
        struct event_template template = {.event.help = ""};

        if (pmu_alias_scale(pmu, *alias) > 0 &&
            !terms_encode(resolver, pmu, &(term_list){&term, 1, 0}, &template) &&
            template.event.evsels.at[0].encoding.config[0] == evsel->encoding.config[0])
            return pmu_alias_scale(pmu, *alias);
    }
    return 0;
}

static const char *name_of(struct resolver *resolver, const struct entry *entry)
{
    const char *name = name_of_spec(resolver, entry->specs.at);

    list_each (parameter, &entry->parameters)
        name = pool_printf(resolver->pool, "%s_%s_%s", name, parameter->name,
                           idset_format(resolver->pool, &parameter->values));
    return name;
}

static const char *unknown_event(struct resolver *resolver, const struct entry *entry,
                                 const char *name)
{
    struct spelling spelling = spelling_start(name);
    const char *cure = "list it in the static section in use, or under [dynamic]";

    list_each (output, &resolver->refused)
        if (strcmp((*output)->name, name) == 0)
            return pool_printf(resolver->pool, "%.80s is refused at line %d; mend that line",
                               entry->text, (*output)->origin.line);
    list_each (output, &resolver->set->outputs)
        if ((*output)->kind == OUTPUT_HWCOUNTER)
            spelling_offer(&spelling, (*output)->name);
    return pool_printf(resolver->pool, "%.80s (line %d) is not counted; %s", entry->text,
                       entry->origin.line, spelling_advice(resolver->pool, &spelling, cure));
}

static const char *add_term(struct resolver *resolver, const struct entry *entry,
                            const struct output *output, struct derived_sum *sum)
{
    const struct evsel *evsel = output->operands.at[0].evsel;
    double factor = !entry->perf_scale ? entry->scale : evsel ? scale_of(resolver, evsel) : 0;

    if (entry->perf_scale && !(factor > 0))
        return pool_printf(resolver->pool,
                           "sysfs has no scale for %.80s; write a number in place of perf_scale",
                           entry->text);
    if (resolver->derived_terms++ >= EVENTS_MAX)
        return pool_printf(resolver->pool,
                           "the derived sections have more than %d terms; remove some", EVENTS_MAX);
    if (entry->placement == PLACEMENT_LIST && !entry->has_scale && !entry->perf_scale &&
        !output->has_cpu_option)
        problem_add(resolver->problems, SEVERITY_WARNING, entry->origin,
                    "a whole number here is a CPU, as in stock, and has no effect; write a scale "
                    "as %" PRIu64 ".0",
                    idset_highest(&entry->cpus));
    list_add(resolver->pool, &sum->terms, {output, factor});
    return NULL;
}

typedef LIST(const struct output *) output_list;

static void index_by_words(struct resolver *resolver)
{
    list_each (output, &resolver->set->outputs) {
        const char *words =
            (*output)->kind == OUTPUT_HWCOUNTER ? (*output)->operands.at[0].event->words : NULL;
        output_list *same;

        if (!words)
            continue;
        if (!(same = table_get_text(&resolver->hwcounters_by_words, words)))
            table_put_text(resolver->pool, &resolver->hwcounters_by_words, words,
                           same = pool_new(resolver->pool, output_list));
        list_add(resolver->pool, same, *output);
    }
}

/* A line names one metric, or else all the boxes or chips that the same words gave elsewhere. */
static const char *add_line(struct resolver *resolver, const struct entry *entry,
                            struct derived_sum *sum)
{
    const struct output *output;
    const output_list *all;
    const char *name, *error = NULL;

    if (!entry)
        return "one of its lines is unusable; mend that line";
    if (entry->specs.count > 1)
        return pool_printf(resolver->pool, "line %d names several events; write one a line",
                           entry->origin.line);
    name = name_of(resolver, entry);
    output = table_get_text(&resolver->outputs_by_name, name);
    if (output && output->kind == OUTPUT_HWCOUNTER)
        return add_term(resolver, entry, output, sum);
    all = entry->parameters.count ? NULL
                                  : table_get_text(&resolver->hwcounters_by_words, entry->text);
    if (!all)
        return hint_allowed(resolver)
                   ? unknown_event(resolver, entry, name)
                   : pool_printf(resolver->pool, "%.80s is not counted; list it", entry->text);
    for (size_t i = 0; i < all->count && !error; i++)
        error = add_term(resolver, entry, all->at[i], sum);
    return error;
}

void derived_resolve(struct resolver *resolver, const struct derived_section *section)
{
    struct pool *pool = resolver->pool;
    const char *name = name_normalise(resolver, section->name, true), *error;
    struct output output = {.kind = OUTPUT_DERIVED,
                            .origin = section->origin,
                            .name = pool_printf(pool, "derived.%s", name),
                            .help = "A weighted sum of events"};

    if (section == resolver->config->derived.at[0])
        index_by_words(resolver);
    list_each (entries, &section->alternatives) {
        struct derived_sum sum = {0};

        list_each (entry, entries)
            if ((sum.refusal = add_line(resolver, *entry, &sum)))
                break;
        list_add(pool, &output.sums, sum);
    }
    if (!output.sums.count)
        error = "the derived section has no events; list some, or remove it";
    else
        error = output_add(resolver, &output);
    if (error)
        output_refuse(resolver, output, SEVERITY_ERROR, error);
}
