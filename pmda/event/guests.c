/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/guests.h"

#include <string.h>

static bool modifiers_choose(const struct spec *spec, const char *letters,
                             const struct encoding *encoding)
{
    return strpbrk(letters, "GH") || strcasestr(spec->head, ":mh") ||
           strcasestr(spec->head, ":mg") || encoding->flags & EXCLUDE_HOST;
}

/* Only a core PMU tells guests from the host. libpfm sets the flag, and stock keeps it. */
static void apply_setting(const struct lookup *lookup, struct evsel *evsel)
{
    if (lookup->guests == GUESTS_NO && pmu_has(evsel->pmu, PMU_CORE))
        evsel->encoding.flags |= EXCLUDE_GUEST;
    else if (lookup->guests == GUESTS_YES || !lookup->request->in_static_section)
        evsel->encoding.flags &= (uint16_t)~EXCLUDE_GUEST;
}

const char *guests_apply(const struct lookup *lookup, const char *letters, struct evsel *evsel)
{
    const struct spec *spec = lookup->request->spec;

    evsel->guests_are_chosen = modifiers_choose(spec, letters, &evsel->encoding);
    if (!evsel->guests_are_chosen)
        apply_setting(lookup, evsel);
    if (!lookup->machine->has_mediated_pmu)
        return NULL;
    if (pmu_has(evsel->pmu, PMU_CORE) && !(evsel->encoding.flags & EXCLUDE_GUEST)) {
        if (evsel->guests_are_chosen)
            return pool_printf(lookup->pool,
                               "%.80s asks for guests' work, which under KVM's mediated PMU would "
                               "stop guests from starting; remove the modifier, or load KVM "
                               "without enable_mediated_pmu",
                               spec->text);
        evsel->encoding.flags |= EXCLUDE_GUEST;
        evsel->guests_are_lost = true;
    }
    evsel->time_stops_in_guests = evsel->encoding.flags & EXCLUDE_GUEST;
    return NULL;
}

static bool loses_guests(const struct event_set *set)
{
    list_each (event, &set->events)
        list_each (evsel, &(*event)->evsels)
            if (evsel->guests_are_lost)
                return true;
    return false;
}

void guests_report(const struct event_set *set, struct origin file, struct problems *problems)
{
    if (loses_guests(set))
        problem_add(problems, SEVERITY_WARNING, file,
                    "guests' work cannot be counted, since KVM's mediated PMU gives them the core "
                    "counters, so core events cover only the host; load KVM without "
                    "enable_mediated_pmu, or accept that with guests = no under [agent]");
}
