/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Takes one event of a line through lookup, expansion and placement. */
#include "event/resolver.h"

#include "common/text.h"

enum {
    FIRST_LEVEL_2_METRIC = 0x8400
};

static const char *check_source(struct resolver *resolver, const struct request *request,
                                const struct source *source)
{
    struct pmu *pmu = source->pmu;

    if (request->per_cgroup &&
        (pmu->has_cpumask || pmu->roaming || text_after(pmu->name, "uncore")))
        return pool_printf(resolver->pool,
                           "%s is an uncore PMU, which counts for a whole package and "
                           "cannot tell cgroups apart; count it under [dynamic]",
                           pmu->name);
    /* Ice Lake opens these codes without complaint, and counts something else. */
    if (source->cost == COST_PSEUDO &&
        (uint16_t)source->encoding.config[0] >= FIRST_LEVEL_2_METRIC &&
        pmu_alias(pmu, "topdown-retiring") && !pmu_alias(pmu, "topdown-heavy-ops"))
        return "this core has no level 2 topdown events; remove the line";
    return NULL;
}

static const char *complete(struct resolver *resolver, const struct request *request,
                            const struct draft *draft, struct event *event)
{
    const char *error;

    event->origin = request->entry->origin;
    event->words = request->spec->text;
    event->optional = request->optional;
    event->per_cgroup = request->per_cgroup;
    if (!draft->event.unit)
        event->unit = 1;
    list_each (source, &event->sources) {
        source->cost = cost_of(resolver->machine, source->pmu, &source->encoding);
        if ((error = check_source(resolver, request, source)))
            return error;
    }
    return places_assign(resolver, request, event) ?: rapl_finish(resolver, draft->rapl, event);
}

const char *request_resolve(struct resolver *resolver, const struct request *request,
                            event_list *events)
{
    draft_list drafts = {0};
    const char *error;

    if (resolver->set->events.count >= EVENTS_MAX)
        return events_commit(resolver, &(event_list){.count = 1});
    if ((error = lookup(resolver, request, &drafts)))
        return error;
    list_each (draft, &drafts) {
        event_list expanded = {0};

        error = parameters_expand(resolver, request, draft, &expanded) ?: error;
        list_each (event, &expanded) {
            const char *refusal = complete(resolver, request, draft, *event);

            if (refusal) {
                error = refusal;
                break;
            }
            list_add(resolver->pool, events, *event);
        }
    }
    return error;
}
