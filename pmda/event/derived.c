/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/derived.h"

#include <string.h>
#include <strings.h>
#include <sys/param.h>

#include "common/spelling.h"
#include "common/text.h"
#include "event/hints.h"
#include "event/modifiers.h"
#include "event/names.h"
#include "event/terms.h"

typedef LIST(const struct output *) output_list;

struct binder {
    struct pool *pool;
    struct resolver *resolver;
    struct outputs *outputs;
    struct table hwcounters_by_text; /* an output_list for each event as it was written */
    struct table by_folded_text;     /* the same lists, for the first of each alike text */
    unsigned term_count;
};

/* libpfm's events and most of the tables' take the scale of a sysfs alias with the same code. */
static double scale_of(struct binder *binder, const struct entry *entry, const struct evsel *evsel)
{
    const struct request request = {.entry = entry, .spec = entry->specs.at};
    const struct lookup lookup = resolver_lookup(binder->resolver, &request);

    if (evsel->alias && (!evsel->alias->from_table || evsel->alias->scale_text))
        return evsel->alias->scale;
    list_each (name, pmu_alias_names(evsel->pmu)) {
        double scale = pmu_alias(evsel->pmu, *name)->scale;
        struct term term = {*name, NULL};
        struct event_template template = {.event.help = ""};

        if (scale > 0 && !terms_encode(&lookup, evsel->pmu, &(term_list){&term, 1, 0}, &template) &&
            template.event.evsels.at[0].encoding.config[0] == evsel->encoding.config[0])
            return scale;
    }
    return 0;
}

static const char *name_of(struct binder *binder, const struct entry *entry)
{
    const char *name = name_of_spec(binder->pool, entry->specs.at, binder->resolver->old_names);

    list_each (parameter, &entry->parameters)
        name = pool_printf(binder->pool, "%s_%s_%s", name, parameter->name,
                           idset_format(binder->pool, &parameter->values));
    return name;
}

static const char *unknown_event(struct binder *binder, const struct entry *entry, const char *name)
{
    struct spelling spelling = spelling_start(name);
    const char *cure = "list it in the static section in use, or under [dynamic]";

    list_each (output, &binder->outputs->refused)
        if (strcmp((*output)->name, name) == 0)
            return pool_printf(binder->pool, "%.80s is refused at line %d; mend that line",
                               entry->text, (*output)->origin.line);
    list_each (output, &binder->outputs->set->outputs)
        if ((*output)->kind == OUTPUT_HWCOUNTER)
            spelling_compare(&spelling, (*output)->name);
    return pool_printf(binder->pool, "%.80s (line %d) is not counted; %s", entry->text,
                       entry->origin.line, spelling_advice(binder->pool, &spelling, cure));
}

/* "64" and "0,5" are lists of CPUs. */
static const char *why_no_scale(struct pool *pool, const char *cpus)
{
    const char *end = cpus + strspn(cpus, DIGITS);

    if (!*end)
        return pool_printf(pool,
                           "a whole number here is a CPU, as in stock, and has no effect; write a "
                           "scale as %.60s.0",
                           cpus);
    if (*end == ',' && !end[1 + strspn(end + 1, DIGITS)])
        return pool_printf(pool,
                           "'%.60s' is a list of CPUs here, and has no effect; write a scale with "
                           "a point, as %.*s.%.60s",
                           cpus, (int)MIN(end - cpus, 60), cpus, end + 1);
    return pool_printf(pool, "the CPUs '%.60s' have no effect here; remove them", cpus);
}

static const char *add_term(struct binder *binder, const struct entry *entry,
                            const struct output *output, struct derived_sum *sum)
{
    const struct evsel *evsel = output->operands.at[0].evsel;
    double factor = entry->scale;

    if (entry->perf_scale)
        factor = evsel ? scale_of(binder, entry, evsel) : 0;
    if (entry->perf_scale && !(factor > 0))
        return pool_printf(
            binder->pool,
            "sysfs has no scale for %.80s, nor has a table; write a number in place of perf_scale",
            entry->text);
    if (binder->term_count++ >= EVENTS_MAX)
        return pool_printf(binder->pool,
                           "the derived sections have more than %d terms; remove some", EVENTS_MAX);
    if (entry->placement == PLACEMENT_LIST && !entry->has_scale && !entry->perf_scale &&
        !output->has_cpu_option)
        problem_add(&binder->outputs->set->problems, SEVERITY_WARNING, entry->origin, "%s",
                    why_no_scale(binder->pool, entry->cpus_text));
    list_add(binder->pool, &sum->terms, {output, factor});
    return NULL;
}

static const char *with_filter(struct pool *pool, const char *text, const char *filter)
{
    return filter ? pool_printf(pool, "%s %s", text, filter) : text;
}

/* The first ':' or '/' after which there are only modifiers, or else the end of the text. */
static const char *modifiers_in(const char *text)
{
    for (const char *at = text; (at = strpbrk(at, ":/")); at++)
        if (!at[1 + strspn(at + 1, MODIFIER_LETTERS ":")])
            return at;
    return strchr(text, '\0');
}

/* The letter case of modifiers matters, as :h is not :H. */
static const char *folded(struct pool *pool, const char *text, const char *filter)
{
    const char *modifiers = modifiers_in(text);
    const char *name = text_fold(pool, pool_slice(pool, text, (size_t)(modifiers - text)));

    return with_filter(pool, pool_printf(pool, "%s%s", name, modifiers), filter);
}

static void index_output(struct binder *binder, const struct output *output, const char *text)
{
    struct pool *pool = binder->pool;
    const struct evsel *evsel = output->operands.at[0].evsel;
    const char *filter = evsel ? evsel->encoding.filter : NULL;
    const char *exact = with_filter(pool, text, filter);
    output_list *same = table_get_text(&binder->hwcounters_by_text, exact);

    if (!same) {
        const char *alike = folded(pool, text, filter);

        same = pool_new(pool, output_list);
        table_put_text(pool, &binder->hwcounters_by_text, exact, same);
        if (!table_get_text(&binder->by_folded_text, alike))
            table_put_text(pool, &binder->by_folded_text, alike, same);
    }
    list_add(pool, same, output);
}

static void index_by_text(struct binder *binder)
{
    list_each (output, &binder->outputs->set->outputs) {
        const char *text =
            (*output)->kind == OUTPUT_HWCOUNTER ? (*output)->operands.at[0].event->text : NULL;

        if (text && !(*output)->is_second_name)
            index_output(binder, *output, text);
    }
}

/* With parameters, the line means only the one that has its name. */
static output_list find_by_text(struct binder *binder, const struct entry *entry, const char *name)
{
    const char *filter = entry->specs.at->filter;
    const output_list *all =
        table_get_text(&binder->hwcounters_by_text, with_filter(binder->pool, entry->text, filter))
            ?: table_get_text(&binder->by_folded_text, folded(binder->pool, entry->text, filter));
    output_list found = {0};

    if (!all || !entry->parameters.count)
        return all ? *all : found;
    list_each (output, all)
        if (strcasecmp((*output)->name, name) == 0)
            list_add(binder->pool, &found, *output);
    return found;
}

/* A line names one metric, or else all the boxes or chips that the same text gave elsewhere. */
static const char *add_line(struct binder *binder, const struct entry *entry,
                            struct derived_sum *sum)
{
    const struct output *output;
    output_list all;
    const char *name, *error = NULL;

    if (!entry)
        return "one of its lines is unusable; mend that line";
    if (entry->specs.count > 1)
        return pool_printf(binder->pool, "line %d names several events; write one a line",
                           entry->origin.line);
    name = name_of(binder, entry);
    output = outputs_find(binder->outputs, name);
    if (output && output->kind == OUTPUT_HWCOUNTER)
        return add_term(binder, entry, output, sum);
    all = find_by_text(binder, entry, name);
    if (!all.count)
        return hint_take(&binder->resolver->hints_given)
                   ? unknown_event(binder, entry, name)
                   : pool_printf(binder->pool, "%.80s is not counted; list it", entry->text);
    for (size_t i = 0; i < all.count && !error; i++)
        error = add_term(binder, entry, all.at[i], sum);
    return error;
}

static void add_section(struct binder *binder, const struct derived_section *section)
{
    struct pool *pool = binder->pool;
    const char *name = name_normalise(pool, section->name, binder->resolver->old_names), *error;
    struct output output = {.kind = OUTPUT_DERIVED,
                            .origin = section->origin,
                            .name = pool_printf(pool, "derived.%s", name),
                            .help = "A weighted sum of events"};

    list_each (entries, &section->alternatives) {
        struct derived_sum sum = {0};

        list_each (entry, entries)
            if ((sum.refusal = add_line(binder, *entry, &sum)))
                break;
        list_add(pool, &output.sums, sum);
    }
    if (!output.sums.count)
        error = "the derived section has no events; list some, or remove it";
    else
        error = outputs_add(binder->outputs, &output);
    if (error)
        outputs_refuse(binder->outputs, output, SEVERITY_ERROR, error);
}

void derived_resolve(struct resolver *resolver, struct outputs *outputs)
{
    struct binder binder = {.pool = &resolver->set->pool, .resolver = resolver, .outputs = outputs};

    if (resolver->config->derived.count)
        index_by_text(&binder);
    list_each (section, &resolver->config->derived)
        add_section(&binder, *section);
}
