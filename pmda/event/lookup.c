/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/lookup.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/text.h"
#include "event/generic.h"
#include "event/guests.h"
#include "event/hints.h"
#include "event/libpfm.h"
#include "event/modifiers.h"
#include "event/names.h"
#include "event/qualified.h"
#include "event/rapl.h"
#include "event/terms.h"
#include "event/tracepoint.h"

/* Each try_ function adds templates, or sets the error, or leaves the name to the next one. */
struct search {
    const struct lookup *lookup;
    template_list *templates;
    const char *error;
    const char *libpfm_error; /* stands unless perf's syntax makes sense of the name */
    const char *word;         /* the head, without its modifiers */
    const char *modifiers;    /* perf's; libpfm keeps its own in the word */
    bool perf_syntax;
};

static bool found(const struct search *search)
{
    return search->error || search->templates->count;
}

static void add_template(struct search *search, struct event_template template)
{
    template.event.name = search->lookup->request->spec->label ?: search->word;
    list_add(search->lookup->pool, search->templates, template);
}

static void add_encoded(struct search *search, struct encoding encoding, bool every_core,
                        const char *help)
{
    evsel_list evsels = terms_evsels_for(search->lookup, encoding, every_core);

    add_template(search, (struct event_template){.event = {.help = help, .evsels = evsels}});
}

static void add_raw(struct search *search, uint64_t code, uint16_t flags)
{
    add_encoded(search, (struct encoding){.type = PERF_TYPE_RAW, .flags = flags, .config = {code}},
                true, pool_printf(search->lookup->pool, "Raw core event 0x%" PRIx64, code));
}

static void try_stock_prefixes(struct search *search)
{
    const struct entry *entry = search->lookup->request->entry;
    const char *rapl = text_after(search->word, "RAPL:");
    struct event_template template = {0};

    if (text_after(search->word, "RAW:") && entry->has_rawcode)
        add_raw(search, entry->rawcode, EXCLUDE_HV | EXCLUDE_GUEST);
    else if (text_after(search->word, "RAW:"))
        search->error = "a RAW: event has no code; add rawcode=0x1234";
    else if (entry->has_rawcode)
        search->error = "rawcode= belongs to a RAW: event; write RAW:NAME rawcode=0x1234";
    else if (rapl && *rapl != ':' &&
             !(search->error = rapl_lookup(search->lookup, rapl, &template)))
        add_template(search, template);
}

static void try_libpfm(struct search *search)
{
    search->libpfm_error = libpfm_lookup(search->lookup, search->word, search->templates);
}

static term_list only_term(struct search *search, const char *name)
{
    term_list terms = {0};

    list_add(search->lookup->pool, &terms, {name, NULL});
    return terms;
}

/* Stock's "pmu.alias". A PMU's name may itself hold a dot. */
static void try_dotted(struct search *search)
{
    for (const char *dot = search->word; (dot = strchr(dot, '.')) && !found(search); dot++) {
        const char *pmu =
            pool_slice(search->lookup->pool, search->word, (size_t)(dot - search->word));
        term_list terms = only_term(search, dot + 1);

        if (qualified_pmu_exists(search->lookup, pmu))
            search->error = qualified_lookup(search->lookup, pmu, &terms, search->templates);
    }
}

static void try_generic(struct search *search)
{
    struct encoding encoding;
    const char *help = generic_find(search->lookup->pool, search->word, &encoding);

    if (help)
        add_encoded(search, encoding, true, help);
}

static void try_alias(struct search *search)
{
    search->error =
        qualified_find_sysfs(search->lookup, search->word, &(term_list){0}, search->templates);
}

static void try_raw(struct search *search)
{
    uint64_t code;

    if (generic_raw(search->word, &code))
        add_raw(search, code, 0);
}

/* "TYPE:CONFIG" */
static void try_numbers(struct search *search)
{
    uint64_t type, config;
    const char *colon = text_scan_number(search->word, &type);

    if (!colon || *colon != ':' || type > UINT32_MAX || !text_to_number(colon + 1, &config))
        return;
    add_encoded(search, (struct encoding){.type = (uint32_t)type, .config = {config}}, false,
                pool_printf(search->lookup->pool, "Event 0x%" PRIx64 " of the PMU of type %" PRIu64,
                            config, type));
    /* A metric's name must begin with a letter. */
    if (!search->lookup->request->spec->label)
        list_last(search->templates)->event.name =
            pool_printf(search->lookup->pool, "type%s", search->word);
}

static void try_tracepoint(struct search *search)
{
    search->error = tracepoint_lookup(search->lookup, search->word, search->templates);
}

static void try_vendor(struct search *search)
{
    search->error =
        qualified_find_vendor(search->lookup, search->word, &(term_list){0}, search->templates);
    if (search->templates->count)
        libpfm_compare(search->lookup, search->word, search->templates->at);
}

/* The same search, with perf's modifiers taken off the word. */
static struct search without_modifiers(const struct search *search)
{
    struct search perf = *search;
    const char *colon = strrchr(search->word, ':');

    if (colon && !search->lookup->request->spec->slashed && modifiers_valid(colon + 1)) {
        perf.word = pool_slice(search->lookup->pool, search->word, (size_t)(colon - search->word));
        perf.modifiers = colon + 1;
    }
    return perf;
}

static void try_perf_words(struct search *search)
{
    static void (*const kinds[])(struct search *) = {try_generic, try_alias, try_raw, try_numbers,
                                                     try_tracepoint};
    struct search perf = without_modifiers(search);

    try_dotted(&perf);
    perf.perf_syntax = !found(&perf);
    for (size_t i = 0; i < COUNT_OF(kinds) && !found(&perf); i++)
        kinds[i](&perf);
    if (found(&perf))
        *search = perf;
}

/* This is tried even after an error, since a vendor's name can begin with a PMU's and a dot. */
static void try_vendor_words(struct search *search)
{
    struct search perf = without_modifiers(search);

    perf.error = NULL;
    perf.perf_syntax = true;
    try_vendor(&perf);
    if (found(&perf))
        *search = perf;
}

static void try_unqualified(struct search *search)
{
    bool libpfm_first = search->lookup->request->in_static_section;
    /* To libpfm these are edge and invert, and configs that it served must count the same. */
    bool libpfm_modifier = text_ends(search->word, ":e") || text_ends(search->word, ":I");

    try_stock_prefixes(search);
    if (found(search))
        return;
    if (libpfm_first)
        try_libpfm(search);
    if (!found(search))
        try_perf_words(search);
    if (!found(search) && libpfm_modifier && !libpfm_first)
        try_libpfm(search);
    if (!search->templates->count)
        try_vendor_words(search);
    if (!found(search) && !libpfm_modifier && !libpfm_first)
        try_libpfm(search);
    if (!found(search))
        search->error = hint_unknown_event(search->lookup, search->word, search->libpfm_error);
}

/* "EVENT/terms/" */
static void try_event_with_terms(struct search *search)
{
    const struct lookup *lookup = search->lookup;
    const term_list *terms = &lookup->request->spec->terms;
    struct encoding generic;
    uint64_t raw;

    search->error = qualified_find_sysfs(lookup, search->word, terms, search->templates);
    if (found(search))
        return;
    if (generic_find(lookup->pool, search->word, &generic) || strchr(search->word, ':'))
        search->error = pool_printf(lookup->pool,
                                    "'%.60s' takes no terms but name=; remove them, or use one of "
                                    "a PMU's own events",
                                    search->word);
    else if (generic_raw(search->word, &raw))
        search->error = qualified_find_on(lookup, &lookup->machine->cores, search->word, terms,
                                          search->templates);
    else
        search->error = qualified_find_vendor(lookup, search->word, terms, search->templates);
    if (!found(search))
        search->error = hint_unknown_head(lookup, search->word);
}

static bool has_counting_terms(const struct spec *spec)
{
    list_each (term, &spec->terms)
        if (term_affects_counting(term))
            return true;
    return false;
}

/* Whether the terms say which event is meant, so that what stands before them is a PMU. */
static bool terms_name_event(const struct lookup *lookup, const struct spec *spec)
{
    list_each (term, &spec->terms) {
        bool is_flag = false;

        list_each (pmu, &lookup->machine->pmus)
            is_flag |= (*pmu)->present && !term->value && pmu_term(*pmu, term->name);
        if (text_alike(term->name, "event") || text_alike(term->name, "config") ||
            (term_event_name(term) && !is_flag))
            return true;
    }
    return false;
}

/* What stands before the slashes is a PMU, be it one that this machine lacks. */
static bool names_pmu(const struct lookup *lookup, const struct spec *spec)
{
    return spec->slashed && (qualified_pmu_exists(lookup, spec->head) ||
                             (!strpbrk(spec->head, ".:") && terms_name_event(lookup, spec)));
}

static void try_spec(struct search *search)
{
    const struct spec *spec = search->lookup->request->spec;

    if (names_pmu(search->lookup, spec)) {
        search->perf_syntax = true;
        search->error =
            qualified_lookup(search->lookup, spec->head, &spec->terms, search->templates);
    } else if (has_counting_terms(spec)) {
        search->perf_syntax = true;
        try_event_with_terms(search);
    } else {
        try_unqualified(search);
    }
}

static const char *finish(const struct search *search, struct event_template *template)
{
    const struct lookup *lookup = search->lookup;
    const struct spec *spec = search->lookup->request->spec;
    const char *letters =
        pool_printf(lookup->pool, "%s%s", search->modifiers, spec->group_modifiers);

    list_each (evsel, &template->event.evsels) {
        const char *error;

        modifiers_apply(&evsel->encoding, search->modifiers, spec->group_modifiers);
        if ((error = guests_apply(lookup, letters, evsel)))
            return error;
    }
    template->event.name =
        name_normalise(lookup->pool, template->event.name, lookup->old_names && !spec->slashed);
    /* One of Intel's names ends in a dot, which a metric's cannot. */
    if (!spec->label && text_ends(template->event.name, "."))
        template->event.name =
            pool_slice(lookup->pool, template->event.name, strlen(template->event.name) - 1);
    if (!spec->label)
        template->event.name = pool_printf(lookup->pool, "%s%s", template->event.name,
                                           name_of_filter(lookup->pool, spec->filter));
    template->modifier_suffix =
        *letters && !spec->label
            ? name_normalise(lookup->pool, pool_printf(lookup->pool, ":%s", letters),
                             lookup->old_names)
            : "";
    if (!template->event.help)
        template->event.help = pool_printf(lookup->pool, "The event %s", spec->text);
    if (event_sums_boxes(&template->event))
        template->event.help = pool_printf(lookup->pool, "%s\nThis is the sum of %zu boxes.",
                                           template->event.help, template->event.evsels.count);
    if (search->perf_syntax && search->templates->count == 1 && !template->open_terms.count &&
        !*spec->group_modifiers)
        template->event.perf_name = spec->text;
    return NULL;
}

const char *lookup_event(const struct lookup *lookup, template_list *templates)
{
    const struct spec *spec = lookup->request->spec;
    struct search search = {
        .lookup = lookup, .templates = templates, .word = spec->head, .modifiers = spec->modifiers};
    const char *letters =
        modifiers_valid(spec->modifiers) ? spec->group_modifiers : spec->modifiers;

    if (lookup->pool->bytes > RESOLVED_SIZE_MAX)
        return "the config is too large; shorten it";
    if (!modifiers_valid(letters))
        return hint_unknown_modifier(lookup->pool, letters, letters);
    try_spec(&search);
    if (search.error)
        return search.error;
    if (spec->filter &&
        !(templates->at->event.evsels.count && templates->at->event.evsels.at[0].encoding.filter))
        return pool_printf(lookup->pool,
                           "%.80s is not a tracepoint, and only those take a filter; remove it, or "
                           "give the tracepoint a line of its own",
                           spec->text);
    list_each (template, templates)
        if ((search.error = finish(&search, template)))
            return search.error;
    return NULL;
}
