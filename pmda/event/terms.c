/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/terms.h"

#include <ctype.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/text.h"
#include "event/generic.h"
#include "event/hints.h"
#include "event/vendor.h"

struct encoder {
    const struct lookup *lookup;
    struct pmu *pmu;
    struct event_template *template;
    struct evsel evsel;
    term_list terms;
    const struct term *naming; /* that gives the alias or generic name, once one has been seen */
    bool generic;
};

/* A generic or raw encoding as one core PMU of a hybrid CPU needs it. */
static struct encoding for_core(const struct machine *machine, const struct pmu *core,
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

evsel_list terms_evsels_for(const struct lookup *lookup, struct encoding encoding, bool every_core)
{
    struct machine *machine = lookup->machine;
    bool generic = encoding.type == PERF_TYPE_HARDWARE || encoding.type == PERF_TYPE_HW_CACHE;
    evsel_list evsels = {0};

    if (generic || (encoding.type == PERF_TYPE_RAW && every_core))
        list_each (core, &machine->cores)
            list_add(lookup->pool, &evsels,
                     {.pmu = *core, .encoding = for_core(machine, *core, encoding)});
    else
        list_add(lookup->pool, &evsels,
                 {.pmu = machine_pmu_of_type(machine, encoding.type), .encoding = encoding});
    return evsels;
}

bool term_affects_counting(const struct term *term)
{
    if (text_alike(term->name, "percore"))
        return false;
    return !term->value || !(text_alike(term->name, "period") || text_alike(term->name, "freq") ||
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
        summary = pool_printf(pool, "The %s %s event %s",
                              alias->from_table ? "vendor's" : "kernel's", pmu->name, alias->name);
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

    if (alias->fault)
        return pool_printf(pool,
                           "cannot use %.80s of %.300s, as %s; give the event's terms instead",
                           alias->name, alias->origin, alias->fault);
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
        pmu_has(pmu, PMU_CORE) ? for_core(encoder->lookup->machine, pmu, encoding) : encoding;
    encoder->template->event.help = help;
    encoder->generic = true;
    return true;
}

const char *term_event_name(const struct term *term)
{
    if (!term_affects_counting(term))
        return NULL;
    if (!term->value)
        return term->name;
    return text_alike(term->name, "event") && isalpha((unsigned char)*term->value) ? term->value
                                                                                   : NULL;
}

/* The alias goes first wherever it was written, so that the user's terms override its own. */
static const char *take_name(struct encoder *encoder, const term_list *terms)
{
    list_each (term, terms) {
        const char *name = term_event_name(term);
        const struct alias *alias = name ? pmu_alias(encoder->pmu, name) : NULL;
        uint64_t raw;

        if (!name)
            continue;
        /* A word that is both a term and an alias is the alias only if it stands alone. */
        if (!term->value && pmu_term(encoder->pmu, name) && (!alias || terms->count > 1))
            continue;
        /* The tables come last, so that they are read only for a name that nothing else knows. */
        if (!alias && !take_generic(encoder, name)) {
            if (!generic_raw(name, &raw))
                alias = vendor_alias(encoder->lookup, encoder->pmu, name);
            if (!alias)
                continue;
        }
        encoder->naming = term;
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
    bool replaced = false;
    uint64_t raw;

    if (!term.value && !pmu_term(encoder->pmu, term.name) && generic_raw(term.name, &raw))
        term = (struct term){"config", pool_printf(pool, "%" PRIu64, raw)};
    /* A table may give a term twice. */
    list_each (earlier, &encoder->terms) {
        if (!text_alike(earlier->name, term.name))
            continue;
        replaced = true;
        if (!is_open(earlier))
            earlier->value = term.value;
        else if (!is_open(&term))
            list_each (open_term, &encoder->template->open_terms)
                if (text_alike(open_term->name, term.name))
                    open_term->value = term.value;
    }
    if (!replaced)
        list_add(pool, &encoder->terms, term);
}

/* The kernel drops the bits that it has no format for, and would count another event. */
static const char *check_table_terms(const struct encoder *encoder, const term_list *own)
{
    list_each (term, &encoder->terms) {
        struct format format;
        uint64_t value;
        bool overridden = false;

        list_each (other, own)
            overridden |= text_alike(other->name, term->name);
        if (overridden || !term->value || !text_to_number(term->value, &value) ||
            (pmu_format(encoder->pmu, term->name, &format) && value <= format_highest(&format)))
            continue;
        return pool_printf(encoder->lookup->pool,
                           "%.80s needs %.30s=%.30s, which this kernel's %s does not take; a newer "
                           "kernel may, or in a VM a fuller PMU",
                           encoder->evsel.alias->name, term->name, term->value, encoder->pmu->name);
    }
    return NULL;
}

/*
 * Skylake-SP's driver keeps only the upper half of config1 for the CHA's request events. Some
 * tables give that half as the whole, and the filter would then pass neither local nor remote
 * requests.
 */
static bool is_misplaced_filter(const struct encoder *encoder, const struct term *term,
                                uint64_t value)
{
    enum {
        TOR_INSERTS = 0x35,
        TOR_OCCUPANCY = 0x36,
        LOCAL_OR_REMOTE = 3,
        THREAD_FILTER_MAX = 0x1ff
    };
    uint8_t event = (uint8_t)encoder->evsel.encoding.config[0];

    return text_alike(term->name, "config1") && (event == TOR_INSERTS || event == TOR_OCCUPANCY) &&
           value > THREAD_FILTER_MAX && value <= UINT32_MAX && value & LOCAL_OR_REMOTE &&
           pmu_term(encoder->pmu, "filter_opc0");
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
    if (is_misplaced_filter(encoder, term, value))
        value <<= 32;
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
        if (term != encoder.naming && term_affects_counting(term))
            override(&encoder, *term);
    if (encoder.evsel.alias && encoder.evsel.alias->from_table &&
        (error = check_table_terms(&encoder, terms)))
        return error;
    if (encoder.generic && encoder.terms.count)
        return pool_printf(lookup->pool,
                           "the generic event '%.60s' takes no terms; use one of "
                           "%s's own events",
                           term_event_name(encoder.naming), pmu->name);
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
