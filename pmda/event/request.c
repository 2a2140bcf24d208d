/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes one event of a line through lookup, expansion and placement. */
#include "event/resolver.h"

#include "common/text.h"

enum {
    FIRST_LEVEL_2_METRIC = 0x8400
};

static const char *check_evsel(struct resolver *resolver, const struct request *request,
                               const struct evsel *evsel)
{
    struct pmu *pmu = evsel->pmu;

    if (request->per_cgroup &&
        (pmu->has_cpumask || pmu->any_cpu || text_after(pmu->name, "uncore")))
        return pool_printf(resolver->pool,
                           "%s is an uncore PMU, which counts for a whole package and "
                           "cannot tell cgroups apart; count it under [dynamic]",
                           pmu->name);
    /* Ice Lake opens these codes without complaint, and counts something else. */
    if (evsel->counter_class == COUNTER_PSEUDO &&
        (uint16_t)evsel->encoding.config[0] >= FIRST_LEVEL_2_METRIC &&
        pmu_alias(pmu, "topdown-retiring") && !pmu_alias(pmu, "topdown-heavy-ops"))
        return "this core has no level 2 topdown events; remove the line";
    return NULL;
}

static const char *complete(struct resolver *resolver, const struct request *request,
                            const struct event_template *template, struct event *event)
{
    const char *error;

    event->origin = request->entry->origin;
    event->words = request->spec->text;
    event->optional = request->optional;
    event->per_cgroup = request->per_cgroup;
    if (!template->event.unit)
        event->unit = 1;
    list_each (evsel, &event->evsels) {
        evsel->counter_class = counter_class_of(resolver->machine, evsel->pmu, &evsel->encoding);
        if ((error = check_evsel(resolver, request, evsel)))
            return error;
    }
    return places_assign(resolver, request, event) ?: rapl_finish(resolver, template->rapl, event);
}

const char *request_resolve(struct resolver *resolver, const struct request *request,
                            event_list *events)
{
    template_list templates = {0};
    const char *error;

    if (resolver->set->events.count >= EVENTS_MAX)
        return events_commit(resolver, &(event_list){.count = 1});
    if ((error = lookup(resolver, request, &templates)))
        return error;
    list_each (template, &templates) {
        event_list expanded = {0};

        error = parameters_expand(resolver, request, template, &expanded) ?: error;
        list_each (event, &expanded) {
            const char *refusal = complete(resolver, request, template, *event);

            if (refusal) {
                error = refusal;
                break;
            }
            list_add(resolver->pool, events, *event);
        }
    }
    return error;
}
