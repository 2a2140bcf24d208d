/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/lookup.h"

#include <inttypes.h>
#include <linux/perf_event.h>
#include <string.h>

#include "common/text.h"
#include "event/generic.h"
#include "event/hints.h"
#include "event/modifiers.h"
#include "event/names.h"
#include "event/qualified.h"
#include "event/rapl.h"
#include "event/terms.h"
#include "machine/pfm.h"

/* Each try_ function adds templates, or sets the error, or leaves the name to the next one. */
struct search {
    const struct lookup *lookup;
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
    template.event.name = search->lookup->request->spec->label ?: search->word;
    list_add(search->lookup->pool, search->templates, template);
}

static void add_encoded(struct search *search, struct encoding encoding, bool every_core,
                        const char *help)
{
    struct machine *machine = search->lookup->machine;
    struct pool *pool = search->lookup->pool;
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
    struct machine *machine = search->lookup->machine;
    struct pfm_event event;
    bool unknown, any_core;
    const char *error = pfm_encode(search->lookup->pool, search->word, &event, &unknown);
    struct evsel *evsel;

    if (error) {
        search->error = unknown ? NULL : error;
        return;
    }
    /* Without the kernel's RAPL driver, libpfm would encode these as core events. */
    if (event.is_rapl) {
        const struct pmu *power = machine_pmu(machine, RAPL_PMU_NAME);

        if (!power) {
            search->error = hint_unknown_pmu(search->lookup, RAPL_PMU_NAME);
            return;
        }
        event.encoding.type = power->type;
        event.encoding.flags = 0;
    }
    /* No PMU has type 4 on Arm, where every core PMU takes it. */
    any_core = event.is_architectural || !machine_pmu_of_type(machine, PERF_TYPE_RAW)->present;
    add_encoded(search, event.encoding, any_core, event.help);
    evsel = list_last(search->templates)->event.evsels.at;
    if (event.is_rapl)
        evsel->pmu = machine_pmu(machine, RAPL_PMU_NAME);
    else if (!pmu_has(evsel->pmu, PMU_CORE) && !pmu_has(evsel->pmu, PMU_KERNEL_TYPE))
        evsel->encoding.flags &= ~EXCLUDE_ANY;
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

/* An alias without its PMU: one metric over the core types that have it, else one for each PMU. */
static void try_alias(struct search *search)
{
    const struct lookup *lookup = search->lookup;
    term_list terms = only_term(search, search->word);
    pmu_list cores = {0}, others = {0};
    struct event_template template = {0};

    list_each (pmu, &lookup->machine->pmus)
        if ((*pmu)->present && pmu_has_alias(*pmu, search->word))
            list_add(lookup->pool, pmu_has(*pmu, PMU_CORE) ? &cores : &others, *pmu);
    if (cores.count || others.count == 1) {
        search->error =
            terms_encode_each(lookup, cores.count ? &cores : &others, &terms, &template);
        add_template(search, template);
        return;
    }
    list_each (pmu, &others) {
        if ((search->error = qualified_lookup(lookup, (*pmu)->name, &terms, search->templates)))
            return;
        if (search->lookup->request->spec->label)
            list_last(search->templates)->event.name = pool_printf(
                lookup->pool, "%s.%s", (*pmu)->name, search->lookup->request->spec->label);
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
    struct pool *pool = search->lookup->pool;
    char *name = pool_copy(pool, search->word), *system = strsep(&name, ":");
    int64_t id = name && *system && *name && !strchr(name, ':')
                     ? tracefs_id(&search->lookup->machine->tracefs, system, name)
                     : -1;

    if (id >= 0)
        add_encoded(search,
                    (struct encoding){.type = PERF_TYPE_TRACEPOINT, .config = {(uint64_t)id}},
                    false, pool_printf(pool, "Hits of the kernel tracepoint %s", search->word));
}

static void try_perf_words(struct search *search)
{
    static void (*const kinds[])(struct search *) = {try_generic, try_alias, try_raw,
                                                     try_tracepoint};
    struct search perf = *search;
    const char *colon = strrchr(search->word, ':');

    if (colon && !search->lookup->request->spec->slashed && modifiers_valid(colon + 1)) {
        perf.word = pool_slice(search->lookup->pool, search->word, (size_t)(colon - search->word));
        perf.modifiers = colon + 1;
    }
    try_dotted(&perf);
    perf.perf_syntax = !found(&perf);
    for (size_t i = 0; i < COUNT_OF(kinds) && !found(&perf); i++)
        kinds[i](&perf);
    if (found(&perf))
        *search = perf;
}

static void try_unqualified(struct search *search)
{
    bool libpfm_first = search->lookup->request->in_static_section;

    try_stock_prefixes(search);
    if (!found(search) && libpfm_first)
        try_libpfm(search);
    if (!found(search))
        try_perf_words(search);
    if (!found(search) && !libpfm_first)
        try_libpfm(search);
    if (!found(search))
        search->error = hint_unknown_event(search->lookup, search->word);
}

/* "cycles/name=c/" has slashes, but names no PMU. */
static bool names_pmu(const struct lookup *lookup, const struct spec *spec)
{
    if (!spec->slashed)
        return false;
    list_each (term, &spec->terms)
        if (term_affects_counting(term))
            return true;
    return qualified_pmu_exists(lookup, spec->head);
}

static void finish(const struct search *search, struct event_template *template)
{
    const struct lookup *lookup = search->lookup;
    const struct spec *spec = search->lookup->request->spec;
    const char *letters =
        pool_printf(lookup->pool, "%s%s", search->modifiers, spec->group_modifiers);

    list_each (evsel, &template->event.evsels) {
        struct pmu *pmu = evsel->pmu;
        /* In stock's syntax too, as topdown events must agree to share the one slots counter. */
        bool topdown = evsel->alias &&
                       (strcmp(evsel->alias->name, "slots") == 0 ||
                        counter_class_of(lookup->machine, pmu, &evsel->encoding) == COUNTER_PSEUDO);

        evsel->guests_excluded_by_default =
            modifiers_apply(&evsel->encoding, search->modifiers, spec->group_modifiers,
                            (search->perf_syntax || topdown) &&
                                (pmu_has(pmu, PMU_CORE) || pmu_has(pmu, PMU_SOFTWARE_EVENTS) ||
                                 pmu->type == PERF_TYPE_TRACEPOINT));
    }
    template->event.name =
        name_normalise(lookup->pool, template->event.name, lookup->old_names && !spec->slashed);
    template->modifier_suffix =
        *letters && !spec->label
            ? name_normalise(lookup->pool, pool_printf(lookup->pool, ":%s", letters),
                             lookup->old_names)
            : "";
    if (!template->event.help)
        template->event.help = pool_printf(lookup->pool, "The event %s", spec->text);
    if (search->perf_syntax && search->templates->count == 1 && !template->open_terms.count &&
        !*spec->group_modifiers)
        template->event.perf_name = spec->text;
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
        return pool_printf(lookup->pool, "unknown modifier in '%.60s'; use the letters %s", letters,
                           MODIFIER_LETTERS);
    if ((search.perf_syntax = names_pmu(lookup, spec)))
        search.error = qualified_lookup(lookup, spec->head, &spec->terms, templates);
    else
        try_unqualified(&search);
    if (search.error)
        return search.error;
    list_each (template, templates)
        finish(&search, template);
    return NULL;
}
