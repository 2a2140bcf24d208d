/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/qualified.h"

#include <linux/perf_event.h>

#include "common/text.h"
#include "event/generic.h"
#include "event/hints.h"
#include "event/terms.h"
#include "event/vendor.h"

static pmu_list pmus_called(const struct lookup *lookup, const char *name, bool *family)
{
    struct machine *machine = lookup->machine;
    struct pmu *pmu = text_alike(name, SOFTWARE_PMU_NAME)
                          ? machine_pmu_of_type(machine, PERF_TYPE_SOFTWARE)
                          : machine_pmu(machine, name);
    pmu_list pmus = {0};

    *family = false;
    if (pmu) {
        list_add(lookup->pool, &pmus, pmu);
        return pmus;
    }
    /* Hybrid and Arm machines have no PMU of this name. */
    if (text_alike(name, CORE_PMU_NAME) && machine_has_core_pmu(machine))
        return machine->cores;
    *family = true;
    return machine_family(machine, lookup->pool, name);
}

bool qualified_pmu_exists(const struct lookup *lookup, const char *pmu_name)
{
    bool family;

    return pmus_called(lookup, pmu_name, &family).count > 0;
}

/* The terms as the user spelled them, but for those that become suffixes. */
static const char *name_of(const struct lookup *lookup, const char *pmu, const term_list *terms,
                           const struct event_template *template, const char *if_none)
{
    struct pool *pool = lookup->pool;
    text_list words = {0};

    list_each (term, terms) {
        bool suffix = false;

        list_each (open_term, &template->open_terms)
            suffix |= text_alike(open_term->name, term->name);
        if (!suffix)
            list_add(pool, &words,
                     term->value ? pool_printf(pool, "%s_%s", term->name, term->value)
                                 : term->name);
    }
    if (!words.count)
        return pool_printf(pool, "%s%s", pmu, if_none);
    return pool_printf(pool, "%s.%s", pmu, text_join(pool, &words, "_", SIZE_MAX));
}

static bool has_raw_terms(const term_list *terms)
{
    list_each (term, terms)
        if (!term_event_name(term) &&
            (text_alike(term->name, "event") || text_alike(term->name, "config")))
            return true;
    return false;
}

static bool has_named_event(const struct lookup *lookup, struct pmu *pmu, const term_list *terms,
                            bool in_tables)
{
    list_each (term, terms) {
        const char *name = term_event_name(term);
        uint64_t raw;

        if (!name || pmu_term(pmu, name) || generic_raw(name, &raw))
            continue;
        if (pmu_has_alias(pmu, name) || (in_tables && vendor_alias(lookup, pmu, name)))
            return true;
    }
    return false;
}

static pmu_list boxes_with_named_event(const struct lookup *lookup, const pmu_list *boxes,
                                       const term_list *terms, bool in_tables)
{
    pmu_list kept = {0};

    list_each (box, boxes)
        if (has_named_event(lookup, *box, terms, in_tables))
            list_add(lookup->pool, &kept, *box);
    return kept;
}

/* As in perf, a named event leaves out the boxes that lack it, unless all do. */
static pmu_list boxes_to_count(const struct lookup *lookup, const pmu_list *boxes,
                               const term_list *terms)
{
    pmu_list kept = boxes_with_named_event(lookup, boxes, terms, false);

    if (!kept.count)
        kept = boxes_with_named_event(lookup, boxes, terms, true);
    /* A box whose aliases could not be listed may have it too. */
    return kept.count && !lookup->machine->cache.error ? kept : *boxes;
}

const char *qualified_lookup(const struct lookup *lookup, const char *pmu_name,
                             const term_list *terms, template_list *templates)
{
    struct pool *pool = lookup->pool;
    const struct spec *spec = lookup->request->spec;
    bool family;
    pmu_list pmus = pmus_called(lookup, pmu_name, &family);
    /* Each box of a family is a metric of its own, and the core types together are one. */
    size_t step = family ? 1 : pmus.count;

    if (!pmus.count)
        return hint_unknown_pmu(lookup, pmu_name);
    if (family)
        pmus = boxes_to_count(lookup, &pmus, terms);
    if (step > 1 && has_raw_terms(terms))
        return pool_printf(pool,
                           "event codes differ between this machine's core types; write "
                           "%s/.../ or %s/.../",
                           pmus.at[0]->name, pmus.at[1]->name);
    for (size_t i = 0; i < pmus.count; i += step) {
        const char *error, *pmu = family ? pmus.at[i]->name : pmu_name;
        struct event_template template = {0};

        if ((error =
                 terms_encode_each(lookup, &(pmu_list){pmus.at + i, step, 0}, terms, &template)))
            return error;
        if (!spec->label)
            template.event.name = name_of(lookup, pmu, terms, &template, ".raw");
        else
            template.event.name =
                family ? pool_printf(pool, "%s.%s", pmu, spec->label) : spec->label;
        list_add(pool, templates, template);
    }
    return NULL;
}

static term_list with_alias(struct pool *pool, const char *alias, const term_list *terms)
{
    term_list all = {0};

    list_add(pool, &all, {alias, NULL});
    list_each (term, terms)
        list_add(pool, &all, *term);
    return all;
}

const char *qualified_find_on(const struct lookup *lookup, const pmu_list *pmus, const char *alias,
                              const term_list *terms, template_list *templates)
{
    term_list all = with_alias(lookup->pool, alias, terms);
    struct event_template template = {0};
    const char *error = pmus->count ? terms_encode_each(lookup, pmus, &all, &template) : NULL;

    if (error || !pmus->count)
        return error;
    template.event.name =
        lookup->request->spec->label ?: name_of(lookup, alias, terms, &template, "");
    list_add(lookup->pool, templates, template);
    return NULL;
}

/* Gives one metric over the core types that have the alias, or else one for each PMU. */
const char *qualified_find_sysfs(const struct lookup *lookup, const char *alias,
                                 const term_list *terms, template_list *templates)
{
    const char *label = lookup->request->spec->label;
    term_list all = with_alias(lookup->pool, alias, terms);
    pmu_list cores = {0}, others = {0};

    list_each (pmu, &lookup->machine->pmus)
        if ((*pmu)->present && pmu_has_alias(*pmu, alias))
            list_add(lookup->pool, pmu_has(*pmu, PMU_CORE) ? &cores : &others, *pmu);
    if (cores.count || others.count == 1)
        return qualified_find_on(lookup, cores.count ? &cores : &others, alias, terms, templates);
    list_each (pmu, &others) {
        const char *error = qualified_lookup(lookup, (*pmu)->name, &all, templates);

        if (error)
            return error;
        if (label)
            list_last(templates)->event.name =
                pool_printf(lookup->pool, "%s.%s", (*pmu)->name, label);
    }
    return NULL;
}

/* Gives one metric, named as libpfm's event was: the sum of the boxes, as perf prints it. */
const char *qualified_find_vendor(const struct lookup *lookup, const char *alias,
                                  const term_list *terms, template_list *templates)
{
    pmu_list pmus = vendor_pmus(lookup, alias);

    return qualified_find_on(lookup, &pmus, alias, terms, templates);
}
