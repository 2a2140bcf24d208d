/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Picks a bundle's variant for this machine, and resolves its outputs. */
#include "event/resolver.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

#include "common/text.h"
#include "event/instances.h"

struct user {
    struct resolver *resolver;
    const struct bundle_use *use;
    const struct bundle_variant *variant;
    bool per_cgroup;
};

/* Whatever goes wrong is reported at the user's line, not the bundle file's. */
static const char *resolve(const struct user *user, const struct entry *written, bool per_cgroup,
                           event_list *events)
{
    struct entry entry = *written;
    struct request request = {.entry = &entry,
                              .spec = entry.specs.at,
                              .per_cgroup = per_cgroup,
                              .optional = user->use->optional};

    entry.origin = user->use->origin;
    return request_resolve(user->resolver, &request, events);
}

static bool need_is_met(const struct user *user, const struct entry *need)
{
    template_list templates = {0};

    if (text_alike(need->text, "core"))
        return user->resolver->machine->cores.at[0]->present;
    return qualified_applies(user->resolver, need->text) ||
           !lookup(user->resolver, &(struct request){.entry = need, .spec = need->specs.at},
                   &templates);
}

static bool gates_hold(const struct user *user, const struct bundle_variant *variant)
{
    bool model = !variant->models.count;

    list_each (pattern, &variant->models)
        model |= fnmatch(*pattern, user->resolver->machine->topology.model, FNM_CASEFOLD) == 0;
    list_each (need, &variant->needs)
        if (!model || !need_is_met(user, *need))
            return false;
    return model;
}

static const struct bundle_variant *first_variant(const struct user *user)
{
    list_each (variant, &user->use->bundle->variants)
        if (gates_hold(user, *variant))
            return *variant;
    return NULL;
}

static const char *why_unusable(const struct user *user)
{
    const struct machine *machine = user->resolver->machine;
    const struct bundle_variant *variant = user->variant;
    const char *bundle = user->use->bundle->name;
    struct pool *pool = user->resolver->pool;

    if (!variant)
        return pool_printf(pool,
                           "bundle %s has no variant for this machine (model %.60s%s); "
                           "perfevent-bundles(5) says what each needs, and how to add one",
                           bundle, machine->topology.model,
                           machine->cores.at[0]->present ? "" : ", no hardware PMU");
    if (variant->broken)
        return pool_printf(pool, "bundle %s: its variant %.60s has errors; mend %s", bundle,
                           variant->name, variant->origin.file);
    list_each (name, &user->use->variants)
        if (text_alike(*name, variant->name))
            return NULL;
    if (!user->use->variants.count)
        return NULL;
    return pool_printf(pool,
                       "bundle %s: this machine needs its variant %.60s, which the line leaves "
                       "out; add that name to count it",
                       bundle, variant->name);
}

static double factor_of(const struct formula_term *term, const struct evsel *evsel)
{
    const char *text = term->capability ? pmu_file(evsel->pmu, "%s", term->capability) : "1";
    double scale = term->scaled && evsel->alias ? pmu_alias_scale(evsel->pmu, evsel->alias) : 0;
    uint64_t capability;

    if (!text || !text_to_number(text, &capability) || !capability)
        return NAN;
    return term->factor * (double)capability * (scale == 0 ? 1 : scale);
}

static const char *add_operands(const struct user *user, const struct formula_term *term,
                                const struct event *event, operand_list *operands)
{
    struct resolver *resolver = user->resolver;
    int id;

    if (!event->evsels.count)
        return pool_printf(resolver->pool, "%s is a constant; use a counter", event->name);
    list_each (evsel, &event->evsels) {
        struct operand operand = {event, evsel, event->unit * factor_of(term, evsel)};

        if (!isnormal(operand.factor))
            return pool_printf(resolver->pool, "%s gives no usable %s for %s; a newer kernel may",
                               evsel->pmu->name, term->capability ?: "scale", event->name);
        list_each (event_cpu, evsel->cpus)
            if (!instances_are_cpus(user->variant) &&
                !instance_name(resolver->pool, resolver->machine, user->variant, &operand,
                               *event_cpu, &id))
                return pool_printf(resolver->pool,
                                   "'%.80s' has a field that %s lacks; put that part in [...]",
                                   user->variant->instance, event->name);
        list_add(resolver->pool, operands, operand);
    }
    return NULL;
}

static const char *resolve_sum(const struct user *user, const formula_sum *sum, event_list *events,
                               operand_list *operands)
{
    list_each (term, sum) {
        size_t first = events->count;
        const char *error = resolve(user, term->entry, user->per_cgroup, events);

        for (size_t i = first; i < events->count && !error; i++)
            error = add_operands(user, term, events->at[i], operands);
        if (error)
            return error;
    }
    return NULL;
}

/* The first alternative that resolves. If none does, the first one's error says the most. */
static const char *resolve_formula(const struct user *user, const struct formula *formula,
                                   event_list *events, operand_list *operands)
{
    const char *first_error = NULL;

    if (formula->broken)
        return "its formula has an error; mend the bundle file";
    list_each (sum, &formula->alternatives) {
        const char *error;

        events->count = operands->count = 0;
        if (!(error = resolve_sum(user, sum, events, operands)))
            return NULL;
        first_error = first_error ?: error;
    }
    return first_error;
}

static struct output output_for(const struct user *user, const char *leaf)
{
    const struct bundle_use *use = user->use;

    return (struct output){.kind = user->per_cgroup ? OUTPUT_CGROUP : OUTPUT_BUNDLE,
                           .origin = use->origin,
                           .name = pool_printf(user->resolver->pool, "%s.%s%s%s",
                                               user->per_cgroup ? "cgroup" : "bundle",
                                               use->bundle->name, leaf ? "." : "", leaf ?: ""),
                           .optional = use->optional,
                           .bundle = use->bundle,
                           .variant = user->variant};
}

static void drop(const struct user *user, struct output output, enum severity severity,
                 const char *error)
{
    output_refuse(user->resolver, output, severity_unless(user->use->optional, severity),
                  pool_printf(user->resolver->pool, "%s is dropped: %s%s", output.name, error,
                              severity == SEVERITY_WARNING && !user->use->optional
                                  ? ", or mark the bundle optional"
                                  : ""));
}

static void add_output(const struct user *user, const struct bundle_output *declared,
                       text_list *lacking)
{
    struct resolver *resolver = user->resolver;
    const struct bundle_definition *definition =
        bundle_definition(user->variant, declared->name, false);
    struct output output = output_for(user, declared->name);
    event_list events = {0};
    const char *error;

    if (!definition) {
        list_add(resolver->pool, lacking, declared->name);
        output.optional = true;
        output_withhold(resolver, output,
                        pool_printf(resolver->pool, "the variant %.60s has no way to count it",
                                    user->variant->name));
        return;
    }
    output.unit = declared->unit;
    output.help = declared->help;
    if ((error = resolve_formula(user, &definition->formula, &events, &output.operands)) ||
        (error = output_add(resolver, &output)))
        drop(user, output, user->per_cgroup ? SEVERITY_ERROR : SEVERITY_WARNING, error);
    else if ((error = events_commit(resolver, &events)))
        drop(user, output, SEVERITY_ERROR, (*list_last(&resolver->set->outputs))->refusal = error);
}

static void add_hwcounter(const struct user *user, const struct bundle_definition *definition)
{
    struct resolver *resolver = user->resolver;
    struct output output = {.origin = user->use->origin,
                            .optional = user->use->optional,
                            .name = name_normalise(resolver, definition->name, false)};
    event_list events = {0};
    const char *error = resolve_formula(user, &definition->formula, &events, &output.operands);

    /* The config's own line for this name takes precedence. */
    if (table_get_text(&resolver->outputs_by_name, output.name))
        return;
    if (!error && (events.count != 1 || output.operands.at[0].factor != events.at[0]->unit))
        error = "a hwcounter is one event without a factor; mend the bundle file";
    if (error || (error = output_add_event(resolver, output.name, events.at[0])))
        drop(user, output, SEVERITY_WARNING, error);
}

static void add_outputs(const struct user *user)
{
    struct resolver *resolver = user->resolver;
    text_list lacking = {0};

    list_each (output, &user->use->bundle->outputs)
        add_output(user, output, &lacking);
    if (lacking.count)
        problem_add(resolver->problems, SEVERITY_NOTE, user->use->origin,
                    "bundle %s has no way to count %s in its variant %.60s; nothing need be done",
                    user->use->bundle->name, text_join(resolver->pool, &lacking, ", ", 16),
                    user->variant->name);
    list_each (definition, &user->variant->definitions)
        if ((*definition)->hwcounter && !user->per_cgroup)
            add_hwcounter(user, *definition);
}

void bundle_resolve(struct resolver *resolver, const struct bundle_use *use, bool per_cgroup)
{
    struct user user = {resolver, use, NULL, per_cgroup};
    struct output whole = output_for(&user, NULL);
    const char *error;

    if (table_get_text(&resolver->bundles_used, whole.name))
        return;
    resolver->in_bundle = true;
    user.variant = first_variant(&user);
    if ((error = why_unusable(&user)))
        output_refuse(resolver, whole, severity_unless(use->optional, SEVERITY_ERROR), error);
    else if (user.variant && table_add_text(resolver->pool, &resolver->bundles_used, whole.name))
        add_outputs(&user);
    resolver->in_bundle = false;
}
