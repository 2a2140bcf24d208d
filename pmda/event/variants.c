/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/variants.h"

#include <fnmatch.h>

#include "common/text.h"
#include "common/trace.h"
#include "event/qualified.h"

static bool machine_has(struct resolver *resolver, const struct entry *need, bool without_tables)
{
    const struct request request = {
        .entry = need, .spec = need->specs.at, .in_bundle = true, .without_tables = without_tables};
    const struct lookup lookup = resolver_lookup(resolver, &request);
    template_list templates = {0};

    if (text_alike(need->text, "core"))
        return machine_has_core_pmu(lookup.machine);
    if (text_alike(need->text, "hybrid"))
        return machine_is_hybrid(lookup.machine);
    if (text_alike(need->text, "slots"))
        return machine_has_slots(lookup.machine);
    return qualified_pmu_exists(&lookup, need->text) || !lookup_event(&lookup, &templates);
}

static bool model_matches(const struct topology *topology, const char *pattern)
{
    return fnmatch(pattern, topology->model, FNM_CASEFOLD) == 0 ||
           (topology->arm_core && fnmatch(pattern, topology->arm_core, FNM_CASEFOLD) == 0);
}

static bool is_for_model(const struct bundle_variant *variant, const struct topology *topology)
{
    list_each (pattern, &variant->models)
        if (model_matches(topology, *pattern))
            return true;
    return !variant->models.count;
}

/* The first of the variant's conditions that this machine does not meet, or NULL. */
static const char *unmet_condition(struct resolver *resolver, const struct bundle *bundle,
                                   const struct bundle_variant *variant)
{
    bool without_tables = variant_is_without_tables(bundle, variant);

    if (!is_for_model(variant, &resolver->machine->topology))
        return "another model";
    list_each (need, &variant->needs)
        if (!machine_has(resolver, *need, without_tables))
            return (*need)->text;
    list_each (lack, &variant->lacks)
        if (machine_has(resolver, *lack, without_tables))
            return pool_printf(&resolver->set->pool, "!%s", (*lack)->text);
    return NULL;
}

const struct bundle_variant *variant_choose(struct resolver *resolver, const struct bundle *bundle)
{
    list_each (variant, &bundle->variants) {
        const char *unmet = unmet_condition(resolver, bundle, *variant);

        trace(TRACE_RESOLVE, "bundle %s: variant %s %s%s", bundle->name, (*variant)->name,
              unmet ? "needs " : "is for this machine", unmet ?: "");
        if (!unmet)
            return *variant;
    }
    return NULL;
}

static const char *cure_for_no_variant(struct resolver *resolver, const struct bundle *bundle)
{
    struct machine *machine = resolver->machine;
    const char *why;

    list_each (variant, &bundle->variants)
        if ((*variant)->uses_tables && is_for_model(*variant, &machine->topology) &&
            machine_has_core_pmu(machine) &&
            (why = event_tables_why_none(machine, &resolver->set->pool)))
            return why;
    if (machine->topology.is_guest || !machine_has_core_pmu(machine))
        return "`pcp perfevent status` begins with what it lacks";
    return "perfevent-bundles(5) says what each needs, and how to add one";
}

const char *variant_why_unusable(struct resolver *resolver, const struct bundle_use *use,
                                 const struct bundle_variant *variant)
{
    const struct machine *machine = resolver->machine;
    const char *bundle = use->bundle->name;
    struct pool *pool = &resolver->set->pool;

    if (!variant)
        return pool_printf(pool, "bundle %s has no variant for this machine (model %.60s%s); %s",
                           bundle, machine->topology.model,
                           machine_has_core_pmu(machine) ? "" : ", no hardware PMU",
                           cure_for_no_variant(resolver, use->bundle));
    if (variant->broken)
        return pool_printf(pool, "bundle %s: its variant %.60s has errors; mend %s", bundle,
                           variant->name, variant->origin.file);
    if (bundle_use_allows_variant(use, variant->name))
        return NULL;
    return pool_printf(pool,
                       "bundle %s: this machine needs its variant %.60s, which the line leaves "
                       "out; add that name to count it",
                       bundle, variant->name);
}
