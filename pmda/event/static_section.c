/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/static_section.h"

#include "common/spelling.h"
#include "common/text.h"
#include "machine/pfm.h"

void static_section_choose(struct event_set *set, const struct config *config)
{
    text_list active = pfm_active_pmus(&set->pool);
    struct spelling spelling = spelling_start(config->sections.at[0]->header);

    set->libpfm_pmus = active.count ? text_join(&set->pool, &active, ", ", 12) : "none";
    list_each (section, &config->sections) {
        if (!text_any_alike(&(*section)->pmus, &active))
            continue;
        if (set->section)
            problem_add(
                &set->problems, SEVERITY_NOTE, (*section)->origin,
                "[%.100s] matches too, but only the first match, [%.100s], is used; move its "
                "events there to count them",
                (*section)->header, set->section->header);
        else
            set->section = *section;
    }
    if (set->section)
        return;
    if (config->sections.count == 1 && !pfm_knows_pmu(spelling.typed))
        spelling_compare_all(&spelling, &active);
    problem_add(
        &set->problems, SEVERITY_WARNING, config->sections.at[0]->origin,
        "no static section names a PMU that libpfm finds here (%s); %s", set->libpfm_pmus,
        spelling_advice(&set->pool, &spelling, "add one of those to a header, or use [dynamic]"));
}
