/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/terms.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/text.h"
#include "event/generic.h"
#include "event/hints.h"

struct encoder {
    const struct lookup *lookup;
    struct pmu *pmu;
    struct event_template *template;
    struct evsel evsel;
    term_list terms;
    const char *named; /* the alias or generic name, once one has been seen */
    bool generic;
};

struct encoding terms_for_core(const struct machine *machine, const struct pmu *core,
                               struct encoding encoding)
{
    if (!machine_is_hybrid(machine))
        return encoding;
    if (encoding.type == PERF_TYPE_RAW)
        encoding.type = core->type;
    else if (!pmu_has(core, PMU_NO_EXTENDED_TYPE))
        encoding.config[0] |= (uint64_t)core->type << 32;
    return encoding;
}

bool term_affects_counting(const struct term *term)
{
    return !term->value ? !text_alike(term->name, "percore")
                        : !(text_alike(term->name, "period") || text_alike(term->name, "freq") ||
                            text_alike(term->name, "metric-id"));
}

static bool is_open(const struct term *term)
{
    return term->value && strcmp(term->value, "?") == 0;
}

static const char *describe_alias(struct pool *pool, const struct pmu *pmu,
                                  const struct alias *alias)
{
    const char *summary = alias->summary, *description = "", *scale = "";
    struct encoding unused;

    if (!summary && pmu_has(pmu, PMU_CORE))
        summary = generic_find(pool, alias->name, &unused);
    if (!summary)
        summary = pool_printf(pool, "The kernel's %s event %s", pmu->name, alias->name);
    if (alias->description)
        description = pool_printf(pool, "%s\n", alias->description);
    if (alias->scale_text)
        scale =
            pool_printf(pool, "\nOne count is %s %s.", alias->scale_text, alias->unit ?: "units");
    return pool_printf(pool, "%s\n%s%s/%s/ is %s.%s", summary, description, pmu->name, alias->name,
                       alias->terms, scale);
}

static const char *take_alias(struct encoder *encoder, const struct alias *alias)
{
    struct pool *pool = encoder->lookup->pool;

    if (!alias->terms || spec_parse_terms(pool, alias->terms, &encoder->terms) ||
        !encoder->terms.count)
        return pool_printf(pool, "%s is %s; give the event's terms instead", alias->origin,
                           alias->terms ? "empty or malformed" : strerror(alias->error));
    if (alias->snapshot)
        return pool_printf(pool,
                           "%s/%s/ is a level and not a count, so a counter would show it "
                           "wrongly; remove the line",
                           encoder->pmu->name, alias->name);
    encoder->evsel.alias = alias;
    if (!encoder->template->event.help)
        encoder->template->event.help = describe_alias(pool, encoder->pmu, alias);
    return NULL;
}

static bool take_generic(struct encoder *encoder, const char *name)
{
    struct pmu *pmu = encoder->pmu;
    struct encoding encoding;
    const char *help = generic_find(encoder->lookup->pool, name, &encoding);

    if (!help || (encoder->lookup->request->in_bundle && encoding.type == PERF_TYPE_HARDWARE))
        return false;
    if (!pmu_has(pmu, encoding.type == PERF_TYPE_SOFTWARE ? PMU_SOFTWARE_EVENTS : PMU_CORE))
        return false;
    encoder->evsel.encoding =
        pmu_has(pmu, PMU_CORE) ? terms_for_core(encoder->lookup->machine, pmu, encoding) : encoding;
    encoder->template->event.help = help;
    return encoder->generic = true;
}

/* The alias goes first wherever it was written, so that the user's terms override its own. */
static const char *take_name(struct encoder *encoder, const term_list *terms)
{
    list_each (term, terms) {
        const struct alias *alias = term->value ? NULL : pmu_alias(encoder->pmu, term->name);

        if (term->value || !term_affects_counting(term) ||
            (pmu_term(encoder->pmu, term->name) && (!alias || terms->count > 1)))
            continue;
        if (!alias && !take_generic(encoder, term->name))
            continue;
        encoder->named = term->name;
        return alias ? take_alias(encoder, alias) : NULL;
    }
    return NULL;
}

static void add_open_term(struct encoder *encoder, const char *name, const char *value)
{
    list_each (open_term, &encoder->template->open_terms)
        if (text_alike(open_term->name, name))
            return;
    list_add(encoder->lookup->pool, &encoder->template->open_terms, {name, value});
}

static void override(struct encoder *encoder, struct term term)
{
    struct pool *pool = encoder->lookup->pool;
    uint64_t raw;

    if (!term.value && !pmu_term(encoder->pmu, term.name) && generic_raw(term.name, &raw))
        term = (struct term){"config", pool_printf(pool, "%" PRIu64, raw)};
    list_each (earlier, &encoder->terms) {
        if (!text_alike(earlier->name, term.name))
            continue;
        if (!is_open(earlier))
            earlier->value = term.value;
        else if (!is_open(&term))
            list_each (open_term, &encoder->template->open_terms)
                if (text_alike(open_term->name, term.name))
                    open_term->value = term.value;
        return;
    }
    list_add(pool, &encoder->terms, term);
}

static const char *fill(struct encoder *encoder, const struct term *term)
{
    struct pool *pool = encoder->lookup->pool;
    struct pmu *pmu = encoder->pmu;
    struct format format;
    uint64_t value = 1;

    if (!pmu_term(pmu, term->name))
        return hint_unknown_term(encoder->lookup, pmu, term);
    if (!pmu_format(pmu, term->name, &format))
        return pool_printf(pool,
                           "%s/format/%s is unreadable or malformed; give config=VALUE instead",
                           pmu->path, term->name);
    if (is_open(term)) {
        add_open_term(encoder, term->name, NULL);
        return NULL;
    }
    if (term->value && !text_to_number(term->value, &value))
        return hint_not_a_number(pool, term->name, term->value);
    if (value > format_highest(&format))
        return pool_printf(pool, "%s=%s does not fit its field in %s; use at most 0x%" PRIx64,
                           term->name, term->value, pmu->name, format_highest(&format));
    format_fill(&format, value, &encoder->evsel.encoding);
    return NULL;
}

const char *terms_encode(const struct lookup *lookup, struct pmu *pmu, const term_list *terms,
                         struct event_template *template)
{
    struct encoder encoder = {.lookup = lookup,
                              .pmu = pmu,
                              .template = template,
                              .evsel = {.pmu = pmu, .encoding.type = pmu->type}};
    const char *error = take_name(&encoder, terms);

    if (error)
        return error;
    list_each (term, &encoder.terms)
        if (is_open(term))
            add_open_term(&encoder, term->name, NULL);
    list_each (term, terms)
        if (term->name != encoder.named && term_affects_counting(term))
            override(&encoder, *term);
    if (encoder.generic && encoder.terms.count)
        return pool_printf(lookup->pool,
                           "the generic event '%.60s' takes no terms; use one of "
                           "%s's own events",
                           encoder.named, pmu->name);
    if (!encoder.generic && !encoder.terms.count)
        return pool_printf(lookup->pool, "no event is named; write %s/EVENT/", pmu->name);
    list_each (term, &encoder.terms)
        if ((error = fill(&encoder, term)))
            return error;
    list_add(lookup->pool, &template->event.evsels, encoder.evsel);
    return NULL;
}

const char *terms_encode_each(const struct lookup *lookup, const pmu_list *pmus,
                              const term_list *terms, struct event_template *template)
{
    list_each (pmu, pmus) {
        const char *error = terms_encode(lookup, *pmu, terms, template);

        if (error)
            return error;
    }
    return NULL;
}
