/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/bundles.h"

#include <math.h>

#include "common/text.h"
#include "event/instances.h"
#include "event/metrics.h"
#include "event/names.h"
#include "event/spare_counters.h"
#include "event/spellings.h"
#include "event/variants.h"

/* One bundle that the config asks for. */
struct binding {
    struct pool *pool;
    struct resolver *resolver;
    struct outputs *outputs;
    const struct bundle_use *use;
    const struct bundle_variant *variant;
    enum target_kind target;
};

static bool is_never_zero(const struct bundle *bundle, const struct entry *term)
{
    list_each (event, &bundle->may_be_zero)
        if (text_alike(*event, term->text))
            return false;
    return bundle->never_zero;
}

/* Whatever goes wrong is reported at the config's line, not the bundle file's. */
static const char *resolve(const struct binding *binding, const struct entry *written,
                           event_list *events)
{
    struct entry entry = *written;
    struct request request = {
        .entry = &entry,
        .spec = entry.specs.at,
        .target = binding->target,
        .sections = binding->use->sections,
        .optional = binding->use->optional,
        .in_bundle = true,
        .without_tables = variant_is_without_tables(binding->use->bundle, binding->variant)};
    const struct bundle *bundle = binding->use->bundle;
    size_t first = events->count;
    const char *error;

    entry.origin = binding->use->origin;
    error = resolver_resolve(binding->resolver, &request, events);
    for (size_t i = first; i < events->count && is_never_zero(bundle, written); i++)
        events->at[i]->never_zero_in = bundle->name;
    return error;
}

static double factor_of(const struct weighted_term *term, const struct evsel *evsel)
{
    const char *text = term->capability ? pmu_file(evsel->pmu, "%s", term->capability) : "1";
    double scale = term->scaled && evsel->alias ? evsel->alias->scale : 0;
    uint64_t capability;

    if (!text || !text_to_number(text, &capability) || !capability)
        return NAN;
    return term->factor * (double)capability * (scale == 0 ? 1 : scale);
}

static const char *add_operands(const struct binding *binding, const struct weighted_term *term,
                                const struct event *event, operand_list *operands)
{
    const struct instance_template *instances = &binding->variant->instances;
    struct resolver *resolver = binding->resolver;
    int id;

    if (!event->evsels.count)
        return pool_printf(binding->pool, "%s is a constant; use a counter", event->name);
    list_each (evsel, &event->evsels) {
        struct operand operand = {event, evsel, event->unit * factor_of(term, evsel)};

        if (!isnormal(operand.factor))
            return pool_printf(binding->pool, "%s gives no usable %s for %s; a newer kernel may",
                               evsel->pmu->name, term->capability ?: "scale", event->name);
        list_each (event_cpu, evsel->cpus)
            if (!instances_are_cpus(instances) &&
                !instance_name(binding->pool, resolver->machine, instances, &operand, *event_cpu,
                               &id))
                return pool_printf(binding->pool,
                                   "'%.80s' has a field that %s lacks; put that part in [...]",
                                   instances->text, event->name);
        list_add(binding->pool, operands, operand);
    }
    return NULL;
}

static const char *resolve_sum(const struct binding *binding, const weighted_sum *sum,
                               event_list *events, operand_list *operands)
{
    list_each (term, sum) {
        size_t first = events->count;
        const char *error = resolve(binding, term->entry, events);

        for (size_t i = first; i < events->count && !error; i++)
            error = add_operands(binding, term, events->at[i], operands);
        if (error)
            return error;
    }
    return NULL;
}

/* The first alternative that resolves. If none does, the first one's error says the most. */
static const char *resolve_alternatives(const struct binding *binding,
                                        const struct alternatives *alternatives, event_list *events,
                                        operand_list *operands)
{
    const char *first_error = NULL;

    if (alternatives->broken)
        return "its formula has an error; mend the bundle file";
    list_each (sum, &alternatives->sums) {
        const char *error;

        events->count = operands->count = 0;
        if (!(error = resolve_sum(binding, sum, events, operands)))
            return NULL;
        first_error = first_error ?: error;
    }
    return first_error;
}

static const char *why_not_spare(const struct binding *binding)
{
    const struct resolver *resolver = binding->resolver;
    const struct bundle_use *use = binding->use;
    event_list wanted = {0};
    const char *cause;

    list_each (output, &use->bundle->outputs) {
        const struct bundle_definition *definition =
            bundle_definition(binding->variant, output->name, false);
        event_list events = {0};
        operand_list operands = {0};

        if (!bundle_use_allows_output(use, output->name))
            continue;
        cause = definition
                    ? resolve_alternatives(binding, &definition->alternatives, &events, &operands)
                    : "this machine has no way to count it";
        /* The outputs that a line names are of use only together. */
        if (cause && use->outputs.count)
            return pool_printf(binding->pool, "bundle %s: %s: %s", use->bundle->name, output->name,
                               cause);
        for (size_t i = 0; i < events.count && !cause; i++)
            list_add(binding->pool, &wanted, events.at[i]);
    }
    cause = spare_counters_why_too_few(binding->pool, resolver->machine, &resolver->set->events,
                                       &wanted);
    if (!cause)
        return NULL;
    return pool_printf(binding->pool, "bundle %s: %s; add the line \"%s\" to count it in turns",
                       use->bundle->name, cause, use->bundle->name);
}

static struct output output_for(const struct binding *binding, const char *leaf)
{
    const struct bundle_use *use = binding->use;
    bool is_instance = target_rules(binding->target)->is_instance;
    bool has_template =
        binding->variant && !is_instance && !instances_are_cpus(&binding->variant->instances);

    return (struct output){
        .kind = is_instance ? output_kind_for_event(binding->target) : OUTPUT_BUNDLE,
        .target = binding->target,
        .sections = use->sections,
        .origin = use->origin,
        .name = pool_printf(binding->pool, "%s%s%s%s",
                            is_instance ? target_rules(binding->target)->name_prefix : "bundle.",
                            use->bundle->name, leaf ? "." : "", leaf ?: ""),
        .optional = use->optional,
        .bundle = use->bundle,
        .variant = binding->variant,
        .instances = has_template ? &binding->variant->instances : NULL,
        .indom_key =
            has_template ? pool_printf(binding->pool, "bundle:%s", use->bundle->name) : NULL};
}

static void drop(const struct binding *binding, struct output output, enum severity severity,
                 const char *error)
{
    outputs_refuse(binding->outputs, output, severity,
                   pool_printf(binding->pool, "%s is dropped: %s%s", output.name, error,
                               severity == SEVERITY_WARNING && !binding->use->optional
                                   ? ", or mark the bundle optional"
                                   : ""));
}

static void add_output(const struct binding *binding, const struct bundle_output *declared,
                       text_list *lacking)
{
    struct resolver *resolver = binding->resolver;
    const struct bundle_definition *definition =
        bundle_definition(binding->variant, declared->name, false);
    struct output output = output_for(binding, declared->name);
    event_list events = {0};
    const char *error;

    if (!bundle_use_allows_output(binding->use, declared->name)) {
        output.optional = true;
        outputs_refuse_quietly(binding->outputs, output, "its line names only other outputs");
        return;
    }
    if (!definition) {
        bool has_ratio = definitions_find(&binding->variant->ratios, declared->name);

        if (!has_ratio)
            list_add(binding->pool, lacking, declared->name);
        output.optional = true;
        outputs_refuse_quietly(
            binding->outputs, output,
            pool_printf(binding->pool, "the variant %.60s has %s", binding->variant->name,
                        has_ratio ? "no count of it; use its ratio" : "no way to count it"));
        return;
    }
    output.unit = declared->unit;
    output.help = declared->help;
    error = resolve_alternatives(binding, &definition->alternatives, &events, &output.operands);
    if (!error)
        error = outputs_add(binding->outputs, &output);
    if (error) {
        drop(binding, output, output.kind == OUTPUT_BUNDLE ? SEVERITY_WARNING : SEVERITY_ERROR,
             error);
    } else if ((error = events_add(resolver->set, &events))) {
        (*list_last(&resolver->set->outputs))->refusal = error;
        drop(binding, output, SEVERITY_ERROR, error);
    }
}

static void add_hwcounter(const struct binding *binding, const struct bundle_definition *definition)
{
    struct output output = {.origin = binding->use->origin,
                            .optional = binding->use->optional,
                            .name = name_normalise(binding->pool, definition->name, false)};
    event_list events = {0};
    const char *error =
        resolve_alternatives(binding, &definition->alternatives, &events, &output.operands);

    /* The config's own line for this name takes precedence. */
    if (outputs_find(binding->outputs, output.name))
        return;
    if (!error && (events.count != 1 || output.operands.at[0].factor != events.at[0]->unit))
        error = "a hwcounter is one event without a factor; mend the bundle file";
    if (error || (error = outputs_add_event(binding->outputs, output.name, events.at[0])))
        drop(binding, output, SEVERITY_WARNING, error);
}

/* Adds the events of one of the bundle's outputs. Returns how many terms its formula has. */
static size_t add_events_of(const struct binding *binding, const char *leaf,
                            const_event_list *events)
{
    const struct output *output = outputs_find(binding->outputs, output_for(binding, leaf).name);
    size_t terms = 0;

    if (!output || output->refusal || output->bundle != binding->use->bundle)
        return 0;
    list_each (operand, &output->operands) {
        if (!operand_begins_event(&output->operands, operand))
            continue;
        /* One term gives an event for each box, chip or port. */
        if (operand == output->operands.at || operand->event->text != operand[-1].event->text)
            terms++;
        list_add(binding->pool, events, operand->event);
    }
    return terms;
}

/* The outputs' groups come before the ratios': a difference that has dipped cannot be put right. */
static void add_weak_groups(const struct binding *binding)
{
    const struct bundle *bundle = binding->use->bundle;
    struct event_set *set = binding->resolver->set;

    list_each (output, &bundle->outputs) {
        struct weak_group group = {.origin = binding->use->origin,
                                   .name = output_for(binding, output->name).name};

        if (add_events_of(binding, output->name, &group.events) > 1)
            list_add(binding->pool, &set->weak_groups, group);
    }
}

static void add_outputs(const struct binding *binding)
{
    struct resolver *resolver = binding->resolver;
    const struct output whole = output_for(binding, NULL);
    size_t earlier_groups = resolver->set->weak_groups.count;
    text_list lacking = {0};

    list_each (output, &binding->use->bundle->outputs)
        add_output(binding, output, &lacking);
    if (lacking.count)
        problem_add(&resolver->set->problems, SEVERITY_NOTE, binding->use->origin,
                    "bundle %s has no way to count %s in its variant %.60s; nothing need be done",
                    binding->use->bundle->name, text_join(binding->pool, &lacking, ", ", 16),
                    binding->variant->name);
    list_each (definition, &binding->variant->definitions)
        if ((*definition)->hwcounter && binding->target == TARGET_SYSTEM)
            add_hwcounter(binding, *definition);
    add_weak_groups(binding);
    metrics_add_ratios(resolver, binding->outputs, &whole);
    if (binding->variant->is_ungrouped)
        resolver->set->weak_groups.count = earlier_groups;
}

static bool is_partial(const struct bundle_use *use)
{
    return use->is_spare || use->outputs.count;
}

/* Partial uses go last, so that a plain line for the same bundle takes precedence. */
static bundle_use_list in_order(struct pool *pool, const bundle_use_list *uses)
{
    bundle_use_list ordered = {0};

    list_each (use, uses)
        if (!is_partial(use))
            list_add(pool, &ordered, *use);
    list_each (use, uses)
        if (is_partial(use))
            list_add(pool, &ordered, *use);
    return ordered;
}

void bundles_resolve(struct resolver *resolver, struct outputs *outputs,
                     const bundle_use_list *uses, enum target_kind target)
{
    struct pool *pool = &resolver->set->pool;
    struct table served = {0};
    LIST(struct output) refused = {0};
    bundle_use_list ordered = in_order(pool, uses);

    list_each (use, &ordered) {
        struct binding binding = {
            .pool = pool, .resolver = resolver, .outputs = outputs, .use = use, .target = target};
        struct output whole = output_for(&binding, NULL);

        if (table_get_text(&served, whole.name))
            continue;
        binding.variant = variant_choose(resolver, use->bundle);
        whole.refusal = variant_why_unusable(resolver, use, binding.variant);
        if (!whole.refusal && binding.variant && use->is_spare)
            whole.refusal = why_not_spare(&binding);
        if (whole.refusal)
            list_add(pool, &refused, whole);
        else if (binding.variant && table_add_text(pool, &served, whole.name))
            add_outputs(&binding);
    }
    /* A later line may serve the bundle, as when the advice on an earlier one has been taken. */
    list_each (whole, &refused)
        if (!table_get_text(&served, whole->name))
            outputs_refuse(outputs, *whole, SEVERITY_ERROR, whole->refusal);
}

static bool section_counts(const struct binding *binding, const struct evsel *wanted)
{
    list_each (event, &binding->resolver->set->events)
        if ((*event)->target == binding->target && (*event)->sections & binding->use->sections)
            list_each (evsel, &(*event)->evsels)
                if (spellings_share_a_counter(evsel, wanted))
                    return true;
    return false;
}

static bool counts_an_alternative(const struct binding *binding, const struct alternatives *output)
{
    list_each (sum, &output->sums) {
        event_list events = {0};
        operand_list operands = {0};
        bool counts = !resolve_sum(binding, sum, &events, &operands);

        list_each (operand, &operands)
            counts &= section_counts(binding, operand->evsel);
        if (counts)
            return true;
    }
    return false;
}

bool bundle_is_counted(struct resolver *resolver, const struct bundle_use *use,
                       enum target_kind target)
{
    struct binding binding = {&resolver->set->pool, resolver, .use = use, .target = target};

    binding.variant = variant_choose(resolver, use->bundle);
    if (!binding.variant)
        return false;
    list_each (definition, &binding.variant->definitions)
        if (!counts_an_alternative(&binding, &(*definition)->alternatives))
            return false;
    return true;
}
