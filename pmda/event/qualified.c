/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/qualified.h"

#include <linux/perf_event.h>
#include <string.h>

#include "common/text.h"
#include "event/hints.h"
#include "event/terms.h"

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
                           const struct event_template *template)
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
    return pool_printf(pool, "%s.%s", pmu,
                       words.count ? text_join(pool, &words, "_", SIZE_MAX) : "raw");
}

static bool has_raw_terms(const term_list *terms)
{
    list_each (term, terms)
        if (term->value && (text_alike(term->name, "event") || text_alike(term->name, "config")))
            return true;
    return false;
}

const char *qualified_lookup(const struct lookup *lookup, const char *pmu_name,
                             const term_list *terms, template_list *templates)
{
    struct pool *pool = lookup->pool;
    const struct spec *spec = lookup->request->spec;
    bool family;
    pmu_list pmus = pmus_called(lookup, pmu_name, &family);
    size_t step = family ? 1 : pmus.count;

    if (!pmus.count)
        return hint_unknown_pmu(lookup, pmu_name);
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
            template.event.name = name_of(lookup, pmu, terms, &template);
        else
            template.event.name =
                family ? pool_printf(pool, "%s.%s", pmu, spec->label) : spec->label;
        list_add(pool, templates, template);
    }
    return NULL;
}
