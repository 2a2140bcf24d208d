/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Encodes an alias and terms through one PMU's format files. */
#include "event/resolver.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/text.h"
#include "event/generic.h"

struct encoder {
    struct resolver *resolver;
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
    /* Arm picks the PMU by the CPU, and before Linux 6.6 refuses to be told. */
    else if (!text_after(core->name, "armv"))
        encoding.config[0] |= (uint64_t)core->type << 32;
    return encoding;
}

bool term_counts(const struct term *term)
{
    return !term->value ? !text_alike(term->name, "percore")
                        : !(text_alike(term->name, "period") || text_alike(term->name, "freq") ||
                            text_alike(term->name, "metric-id"));
}

static bool is_open(const struct term *term)
{
    return term->value && strcmp(term->value, "?") == 0;
}

static const char *describe_alias(struct pool *pool, struct pmu *pmu, const char *alias,
                                  const char *text)
{
    const char *summary = pmu_alias_summary(pmu, alias);
    const char *details = pmu_file(pmu, "event_long_descs/%s", alias);
    const char *scale = pmu_file(pmu, "events/%s.scale", alias);
    struct encoding unused;

    if (!summary && pmu->core)
        summary = generic_find(pool, alias, &unused);
    if (!summary)
        summary = pool_printf(pool, "The kernel's %s event %s", pmu->name, alias);
    if (scale)
        scale = pool_printf(pool, "\nOne count is %s %s.", scale,
                            pmu_file(pmu, "events/%s.unit", alias) ?: "units");
    return pool_printf(pool, "%s\n%s%s%s/%s/ is %s.%s", summary, details ?: "", details ? "\n" : "",
                       pmu->name, alias, text, scale ?: "");
}

static const char *take_alias(struct encoder *encoder, const char *alias)
{
    struct pool *pool = encoder->resolver->pool;
    struct pmu *pmu = encoder->pmu;
    const char *text = pmu_file(pmu, "events/%s", alias);

    if (!text || spec_parse_terms(pool, text, &encoder->terms) || !encoder->terms.count)
        return pool_printf(pool, "%s/events/%s is %s; give the event's terms instead", pmu->path,
                           alias, text ? "empty or malformed" : strerror(errno));
    if (pmu_file(pmu, "events/%s.snapshot", alias))
        return pool_printf(pool,
                           "%s/%s/ is a level and not a count, so a counter would show it "
                           "wrongly; remove the line",
                           pmu->name, alias);
    encoder->evsel.alias = pool_copy(pool, alias);
    if (!encoder->template->event.help)
        encoder->template->event.help = describe_alias(pool, pmu, alias, text);
    return NULL;
}

static bool take_generic(struct encoder *encoder, const char *name)
{
    struct pmu *pmu = encoder->pmu;
    struct encoding encoding;
    const char *help = generic_find(encoder->resolver->pool, name, &encoding);

    /* A bundle writes cpu/NAME/ to ask whether this core has the event, which the alias shows. */
    if (!help || (encoder->resolver->in_bundle && encoding.type == PERF_TYPE_HARDWARE))
        return false;
    if (encoding.type == PERF_TYPE_SOFTWARE ? strcmp(pmu->name, "software") != 0 : !pmu->core)
        return false;
    encoder->evsel.encoding =
        pmu->core ? terms_for_core(encoder->resolver->machine, pmu, encoding) : encoding;
    encoder->template->event.help = help;
    return encoder->generic = true;
}

/* The alias goes first wherever it was written, so that the user's terms override its own. */
static const char *take_name(struct encoder *encoder, const term_list *terms)
{
    list_each (term, terms) {
        const char *alias = term->value ? NULL : pmu_alias(encoder->pmu, term->name);

        if (term->value || !term_counts(term) ||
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
    list_each (open_term, &encoder->template->parameters)
        if (text_alike(open_term->name, name))
            return;
    list_add(encoder->resolver->pool, &encoder->template->parameters, {name, value});
}

static void override(struct encoder *encoder, struct term term)
{
    struct pool *pool = encoder->resolver->pool;
    uint64_t raw;

    if (!term.value && !pmu_term(encoder->pmu, term.name) && generic_raw(term.name, &raw))
        term = (struct term){"config", pool_printf(pool, "%" PRIu64, raw)};
    list_each (earlier, &encoder->terms) {
        if (!text_alike(earlier->name, term.name))
            continue;
        if (!is_open(earlier))
            earlier->value = term.value;
        else if (!is_open(&term))
            list_each (open_term, &encoder->template->parameters)
                if (text_alike(open_term->name, term.name))
                    open_term->value = term.value;
        return;
    }
    list_add(pool, &encoder->terms, term);
}

static const char *fill(struct encoder *encoder, const struct term *term)
{
    struct pool *pool = encoder->resolver->pool;
    struct pmu *pmu = encoder->pmu;
    struct format format;
    uint64_t value = 1;

    if (!pmu_term(pmu, term->name))
        return hint_unknown_term(encoder->resolver, pmu, term);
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

const char *terms_encode(struct resolver *resolver, struct pmu *pmu, const term_list *terms,
                         struct event_template *template)
{
    struct encoder encoder = {.resolver = resolver,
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
        if (term->name != encoder.named && term_counts(term))
            override(&encoder, *term);
    if (encoder.generic && encoder.terms.count)
        return pool_printf(resolver->pool,
                           "the generic event '%.60s' takes no terms; use one of "
                           "%s's own events",
                           encoder.named, pmu->name);
    if (!encoder.generic && !encoder.terms.count)
        return pool_printf(resolver->pool, "no event is named; write %s/EVENT/", pmu->name);
    list_each (term, &encoder.terms)
        if ((error = fill(&encoder, term)))
            return error;
    list_add(resolver->pool, &template->event.evsels, encoder.evsel);
    return NULL;
}
