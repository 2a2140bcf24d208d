/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/resolver.h"

#include "event/parameters.h"
#include "event/rapl.h"

struct lookup resolver_lookup(struct resolver *resolver, const struct request *request)
{
    return (struct lookup){.pool = &resolver->set->pool,
                           .machine = resolver->machine,
                           .request = request,
                           .bundle_names = &resolver->config->bundle_names,
                           .old_names = resolver->old_names,
                           .guests = resolver->config->guests,
                           .hints_given = &resolver->hints_given};
}

static const char *classify(const struct lookup *lookup, struct evsel *evsel)
{
    const char *error = target_check_pmu(lookup->pool, lookup->request->target, evsel->pmu);

    if (error)
        return error;
    evsel->counter_class = counter_class_of(lookup->machine, evsel->pmu, &evsel->encoding);
    if (evsel->counter_class == COUNTER_PSEUDO &&
        pseudo_event_is_missing(evsel->pmu, &evsel->encoding))
        return "this core has no level 2 topdown events; remove the line";
    return NULL;
}

/* Each of AMD's memory controllers, for one, serves a single socket. */
static bool boxes_serve_different_cpus(const struct event *event)
{
    const uncore_instance_list *first = &event->evsels.at[0].pmu->instances;

    list_each (evsel, &event->evsels) {
        const uncore_instance_list *own = &evsel->pmu->instances;

        if (own->count != first->count ||
            (own->count && own->at[0].first_cpu != first->at[0].first_cpu))
            return true;
    }
    return false;
}

static const char *complete(struct placer *placer, const struct lookup *lookup,
                            const struct event_template *template, struct event *event)
{
    const struct request *request = lookup->request;
    const char *error;

    event->origin = request->entry->origin;
    event->text = request->spec->text;
    event->optional = request->optional;
    event->target = request->target;
    event->sections = request->target == TARGET_SYSTEM ? ALL_SECTIONS : request->sections;
    if (!event->unit)
        event->unit = 1;
    list_each (evsel, &event->evsels)
        if ((error = classify(lookup, evsel)))
            return error;
    if ((error = placer_assign(placer, request, event)))
        return error;
    list_each (evsel, &event->evsels)
        rapl_place_platform(lookup, evsel);
    /* Every box would be opened for the first CPU, whose value would then be the machine's. */
    if (event->has_cpu_option && event_sums_boxes(event) && boxes_serve_different_cpus(event))
        return pool_printf(lookup->pool,
                           "the boxes of %.80s serve different CPUs; remove the CPU option, or "
                           "name one box",
                           event->text);
    return rapl_read_constants(lookup, template->rapl, event);
}

static void report(struct resolver *resolver, const struct request *request,
                   const struct event_template *template)
{
    struct problems *problems = &resolver->set->problems;

    if (template->note)
        problem_add(problems, SEVERITY_NOTE, request->entry->origin, "%s", template->note);
    if (template->warning)
        problem_add(problems, SEVERITY_WARNING, request->entry->origin, "%s", template->warning);
}

const char *resolver_resolve(struct resolver *resolver, const struct request *request,
                             event_list *events)
{
    const struct lookup lookup = resolver_lookup(resolver, request);
    template_list templates = {0};
    const char *error = events_check_room(resolver->set, 1);

    if (error || (error = lookup_event(&lookup, &templates)))
        return error;
    list_each (template, &templates) {
        event_list expanded = {0};

        report(resolver, request, template);
        error = parameters_expand(&resolver->set->problems, request, template, &expanded) ?: error;
        list_each (event, &expanded) {
            const char *refusal = complete(&resolver->placer, &lookup, template, *event);

            if (refusal) {
                error = refusal;
                break;
            }
            list_add(lookup.pool, events, *event);
        }
    }
    return error;
}
