/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Decides which vocabulary an event's words belong to: stock's, perf's or libpfm's. */
#include "event/resolver.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/text.h"
#include "event/generic.h"
#include "event/modifiers.h"
#include "machine/pfm.h"

/* Each vocabulary either gives drafts, or gives an error, or leaves the words to the next. */
struct search {
    struct resolver *resolver;
    const struct request *request;
    template_list *templates;
    const char *error;
    const char *word;      /* the head, without its modifiers */
    const char *modifiers; /* perf's; libpfm keeps its own in the word */
    bool perf_syntax;
};

static bool found(const struct search *search)
{
    return search->error || search->templates->count;
}

static void add_template(struct search *search, struct event_template template)
{
    template.event.name = search->request->spec->label ?: search->word;
    list_add(search->resolver->pool, search->templates, template);
}

static void add_encoded(struct search *search, struct encoding encoding, bool every_core,
                        const char *help)
{
    struct machine *machine = search->resolver->machine;
    struct pool *pool = search->resolver->pool;
    struct event_template template = {.event.help = help};
    bool generic = encoding.type == PERF_TYPE_HARDWARE || encoding.type == PERF_TYPE_HW_CACHE;

    if (generic || (encoding.type == PERF_TYPE_RAW && every_core))
        list_each (core, &machine->cores)
            list_add(pool, &template.event.evsels,
                     {.pmu = *core, .encoding = terms_for_core(machine, *core, encoding)});
    else
        list_add(pool, &template.event.evsels,
                 {.pmu = machine_pmu_of_type(machine, encoding.type), .encoding = encoding});
    add_template(search, template);
}

static void add_raw(struct search *search, uint64_t code, uint16_t flags)
{
    add_encoded(search, (struct encoding){.type = PERF_TYPE_RAW, .flags = flags, .config = {code}},
                true, pool_printf(search->resolver->pool, "Raw core event 0x%" PRIx64, code));
}

static void try_stock_prefixes(struct search *search)
{
    const struct entry *entry = search->request->entry;
    const char *rapl = text_after(search->word, "RAPL:");
    struct event_template template = {0};

    if (text_after(search->word, "RAW:") && entry->has_rawcode)
        add_raw(search, entry->rawcode, EXCLUDE_HV | EXCLUDE_GUEST);
    else if (text_after(search->word, "RAW:"))
        search->error = "a RAW: event has no code; add rawcode=0x1234";
    else if (entry->has_rawcode)
        search->error = "rawcode= belongs to a RAW: event; write RAW:NAME rawcode=0x1234";
    else if (rapl && *rapl != ':' &&
             !(search->error = rapl_lookup(search->resolver, rapl, &template)))
        add_template(search, template);
}

static void try_libpfm(struct search *search)
{
    struct machine *machine = search->resolver->machine;
    struct pfm_event event;
    bool unknown, any_core;
    const char *error = pfm_encode(search->resolver->pool, search->word, &event, &unknown);
    struct evsel *evsel;

    if (error) {
        search->error = unknown ? NULL : error;
        return;
    }
    /* Without the kernel's RAPL driver, libpfm would pass these off as core events. */
    if (strstr(event.pmu, "rapl")) {
        const struct pmu *power = machine_pmu(machine, "power");

        if (!power) {
            search->error = hint_unknown_pmu(search->resolver, "power");
            return;
        }
        event.encoding.type = power->type;
        event.encoding.flags = 0;
    }
    /* Architectural events mean the same on each core type; Arm's PMUs all answer to type 4. */
    any_core = strcmp(event.pmu, "ix86arch") == 0 || strcmp(event.pmu, "perf_raw") == 0 ||
               !machine_pmu_of_type(machine, PERF_TYPE_RAW)->present;
    add_encoded(search, event.encoding, any_core, event.help);
    evsel = list_last(search->templates)->event.evsels.at;
    if (strstr(event.pmu, "rapl"))
        evsel->pmu = machine_pmu(machine, "power");
    else if (!evsel->pmu->core && !pmu_is_software(evsel->pmu))
        evsel->encoding.flags &= ~EXCLUDE_ANY;
}

static term_list only_term(struct search *search, const char *name)
{
    term_list terms = {0};

    list_add(search->resolver->pool, &terms, {name, NULL});
    return terms;
}

/* Stock's "pmu.alias". A PMU's name may itself hold a dot. */
static void try_dotted(struct search *search)
{
    for (const char *dot = search->word; (dot = strchr(dot, '.')) && !found(search); dot++) {
        const char *pmu =
            pool_slice(search->resolver->pool, search->word, (size_t)(dot - search->word));
        term_list terms = only_term(search, dot + 1);

        if (qualified_applies(search->resolver, pmu))
            search->error =
                qualified_lookup(search->resolver, search->request, pmu, &terms, search->templates);
    }
}

static void try_generic(struct search *search)
{
    struct encoding encoding;
    const char *help = generic_find(search->resolver->pool, search->word, &encoding);

    if (help)
        add_encoded(search, encoding, true, help);
}

/* An alias without its PMU: one metric over the core types that have it, else one for each PMU. */
static void try_alias(struct search *search)
{
    struct resolver *resolver = search->resolver;
    term_list terms = only_term(search, search->word);
    pmu_list cores = {0}, others = {0};
    struct event_template template = {0};

    list_each (pmu, &resolver->machine->pmus)
        if ((*pmu)->present && pmu_alias(*pmu, search->word))
            list_add(resolver->pool, (*pmu)->core ? &cores : &others, *pmu);
    if (cores.count || others.count == 1) {
        search->error = qualified_on(resolver, cores.count ? &cores : &others, &terms, &template);
        add_template(search, template);
        return;
    }
    list_each (pmu, &others) {
        if ((search->error = qualified_lookup(resolver, search->request, (*pmu)->name, &terms,
                                              search->templates)))
            return;
        if (search->request->spec->label)
            list_last(search->templates)->event.name =
                pool_printf(resolver->pool, "%s.%s", (*pmu)->name, search->request->spec->label);
    }
}

static void try_raw(struct search *search)
{
    uint64_t code;

    if (generic_raw(search->word, &code))
        add_raw(search, code, 0);
}

static void try_tracepoint(struct search *search)
{
    struct pool *pool = search->resolver->pool;
    char *name = pool_copy(pool, search->word), *system = strsep(&name, ":");
    int64_t id = name && *system && *name && !strchr(name, ':')
                     ? machine_tracepoint(search->resolver->machine, system, name)
                     : -1;

    if (id >= 0)
        add_encoded(search,
                    (struct encoding){.type = PERF_TYPE_TRACEPOINT, .config = {(uint64_t)id}},
                    false, pool_printf(pool, "Hits of the kernel tracepoint %s", search->word));
}

static void try_perf_words(struct search *search)
{
    static void (*const vocabularies[])(struct search *) = {try_generic, try_alias, try_raw,
                                                            try_tracepoint};
    struct search perf = *search;
    const char *colon = strrchr(search->word, ':');

    if (colon && !search->request->spec->slashed && modifiers_valid(colon + 1)) {
        perf.word =
            pool_slice(search->resolver->pool, search->word, (size_t)(colon - search->word));
        perf.modifiers = colon + 1;
    }
    try_dotted(&perf);
    perf.perf_syntax = !found(&perf);
    for (size_t i = 0; i < COUNT_OF(vocabularies) && !found(&perf); i++)
        vocabularies[i](&perf);
    if (found(&perf))
        *search = perf;
}

static void try_unqualified(struct search *search)
{
    bool libpfm_first = search->request->in_static_section;

    try_stock_prefixes(search);
    if (!found(search) && libpfm_first)
        try_libpfm(search);
    if (!found(search))
        try_perf_words(search);
    if (!found(search) && !libpfm_first)
        try_libpfm(search);
    if (!found(search))
        search->error = hint_unknown_event(search->resolver, search->word);
}

/* "cycles/name=c/" has slashes, but names no PMU. */
static bool names_pmu(struct resolver *resolver, const struct spec *spec)
{
    if (!spec->slashed)
        return false;
    list_each (term, &spec->terms)
        if (term_counts(term))
            return true;
    return qualified_applies(resolver, spec->head);
}

static void finish(const struct search *search, struct event_template *template)
{
    struct resolver *resolver = search->resolver;
    const struct spec *spec = search->request->spec;
    const char *letters =
        pool_printf(resolver->pool, "%s%s", search->modifiers, spec->group_modifiers);

    list_each (evsel, &template->event.evsels) {
        struct pmu *pmu = evsel->pmu;
        /* However it is spelled, so that all topdown events can share the one slots counter. */
        bool topdown = evsel->alias && (strcmp(evsel->alias, "slots") == 0 ||
                                        counter_class_of(resolver->machine, pmu,
                                                         &evsel->encoding) == COUNTER_PSEUDO);

        modifiers_apply(&evsel->encoding, search->modifiers, spec->group_modifiers,
                        (search->perf_syntax || topdown) &&
                            (pmu->core || strcmp(pmu->name, "software") == 0 ||
                             pmu->type == PERF_TYPE_TRACEPOINT));
    }
    template->event.name = name_normalise(resolver, template->event.name, !spec->slashed);
    template->ending =
        *letters && !spec->label
            ? name_normalise(resolver, pool_printf(resolver->pool, ":%s", letters), true)
            : "";
    if (!template->event.help)
        template->event.help = pool_printf(resolver->pool, "The event %s", spec->text);
    if (search->perf_syntax && search->templates->count == 1 && !template->parameters.count &&
        !*spec->group_modifiers)
        template->event.perf_name = spec->text;
}

const char *lookup(struct resolver *resolver, const struct request *request,
                   template_list *templates)
{
    const struct spec *spec = request->spec;
    struct search search = {resolver, request, templates, NULL, spec->head, spec->modifiers, false};
    const char *letters =
        modifiers_valid(spec->modifiers) ? spec->group_modifiers : spec->modifiers;

    if (resolver_is_full(resolver))
        return "the config is too large; shorten it";
    if (!modifiers_valid(letters))
        return pool_printf(resolver->pool, "unknown modifier in '%.60s'; use the letters %s",
                           letters, MODIFIER_LETTERS);
    if ((search.perf_syntax = names_pmu(resolver, spec)))
        search.error = qualified_lookup(resolver, request, spec->head, &spec->terms, templates);
    else
        try_unqualified(&search);
    if (search.error)
        return search.error;
    list_each (template, templates)
        finish(&search, template);
    return NULL;
}
