/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/cgroup_report.h"

#include <inttypes.h>
#include <string.h>

#include "common/hash.h"
#include "common/text.h"

static bool has_patterns(const cgroup_section_list *sections)
{
    list_each (section, sections)
        if ((*section)->patterns.count)
            return true;
    return false;
}

const char *collector_cgroup_method(const struct collector *collector)
{
    const struct cgroup_rows *table = &collector->monitor.cgroups;

    if (!table->hierarchy.mount_point || !has_patterns(table->sections))
        return "none";
    return collector->monitor.source->name;
}

const char *collector_cgroup_method_reason(const struct collector *collector)
{
    const struct attribution *attribution = &collector->monitor.attribution;

    if (!collector->config->cgroups.count)
        return "the config has no [cgroups] section";
    if (!collector->monitor.cgroups.hierarchy.mount_point)
        return "no cgroup hierarchy is mounted";
    if (collector->config->cgroup_method == METHOD_EVENTS)
        return "[agent] cgroup_method asks for it";
    if (collector_why_no_bpf(collector))
        return collector_why_no_bpf(collector);
    if (attribution->program)
        return "the kernel allows it";
    return collector->dry_run ? "it was not tried whether the kernel allows it"
                              : "no event counts by cgroup";
}

const char *collector_shed_events(const struct collector *collector, struct pool *pool)
{
    text_list names = attribution_shed_events(&collector->monitor.attribution, pool);

    return names.count ? text_join(pool, &names, " ", SIZE_MAX) : "";
}

static void report_omission(const struct collector *collector, struct problems *problems,
                            const struct cgroup_section *section, const struct omission *omission)
{
    const char *limit =
        omission->cause == OMITTED_FOR_MAX_DESCRIPTORS
            ? pool_printf(problems->pool, "max_descriptors is %" PRIu64, section->max_descriptors)
            : pool_printf(problems->pool, "the limit on open files is %zu",
                          collector->descriptor_limit);

    problem_add(problems, SEVERITY_WARNING, section->origin,
                "%s %s left out, from %.200s on, as each takes %s and %s; raise the limit, or "
                "match fewer",
                text_count(problems->pool, omission->count, "matching cgroup"),
                omission->count == 1 ? "is" : "are", omission->first,
                text_count(problems->pool, omission->descriptors, "file descriptor"), limit);
}

static bool has_rows(const struct section_rows *section)
{
    return section->rows[CGROUP_WAITING] || section->rows[CGROUP_ADMITTED] ||
           section->rows[CGROUP_FINISHED];
}

static void report_section(const struct collector *collector, struct problems *problems,
                           size_t index)
{
    const struct cgroup_rows *table = &collector->monitor.cgroups;
    const struct cgroup_section *section = table->sections->at[index];
    const char *mount_point = table->hierarchy.mount_point;
    bool is_optional = !collector->config->cgroups_without_bpf.at[index]->patterns.count;

    if (!mount_point)
        problem_add(problems, is_optional ? SEVERITY_NOTE : SEVERITY_ERROR, section->origin,
                    "neither cgroup v2 nor v1's perf_event is mounted; mount one, and reload");
    else if (!has_rows(&table->by_section[index]))
        problem_add(problems, SEVERITY_NOTE, section->origin,
                    "no cgroup matches yet; patterns are paths below %.200s, without that part",
                    mount_point);
    if (table->by_section[index].rows[CGROUP_WAITING])
        problem_add(problems, SEVERITY_WARNING, section->origin,
                    "the newest matching cgroups are left out, as max_cgroups is %zu; raise the "
                    "limit, or match fewer",
                    table->by_section[index].limit);
    if (collector->plan->omissions[index].count)
        report_omission(collector, problems, section, &collector->plan->omissions[index]);
}

static enum severity severity_of_no_bpf(const struct config *config)
{
    return config->cgroup_method == METHOD_BPF ? SEVERITY_WARNING : SEVERITY_NOTE;
}

static void report_skipped_presets(const struct collector *collector, struct problems *problems,
                                   const struct cgroup_section *section)
{
    list_each (pattern, &section->patterns) {
        if (!pattern->needs_bpf)
            continue;
        problem_add(problems, severity_of_no_bpf(collector->config), pattern->origin,
                    "these presets are not counted, as %s; or take out \"optional\" to count them "
                    "with events of their own",
                    collector_cgroup_method_reason(collector));
        return;
    }
}

static bool has_fallen_back_on_events(const struct collector *collector)
{
    if (collector->plan->uses_bpf || collector->config->cgroup_method == METHOD_EVENTS)
        return false;
    return collector->monitor.cgroups.hierarchy.mount_point &&
           collector_has_events_for(collector, TARGET_CGROUP) &&
           has_patterns(&collector->config->cgroups_without_bpf);
}

static void report_method(const struct collector *collector, struct problems *problems,
                          struct origin origin)
{
    const struct attribution *attribution = &collector->monitor.attribution;

    if (has_fallen_back_on_events(collector))
        problem_add(problems, severity_of_no_bpf(collector->config), origin,
                    "each cgroup takes its own descriptors and counters, as %s",
                    collector_cgroup_method_reason(collector));
    if (attribution->has_overflowed)
        problem_add(problems, SEVERITY_WARNING, origin,
                    "BPF's table of %u cgroups has been full, so some new ones were counted late, "
                    "or only in those above them; raise max_cgroups, which makes it larger",
                    attribution->cgroup_slots);
}

static void report_program(const struct collector *collector, struct problems *problems)
{
    const struct config *config = collector->config;
    const struct attribution *attribution = &collector->monitor.attribution;
    const struct origin origin = {config->path, 0};

    if (attribution->has_overflowed_tasks)
        problem_add(problems, SEVERITY_WARNING, origin,
                    "BPF's table of %u processes or threads has been full, so some new ones were "
                    "counted only in the rest; no other count is affected",
                    attribution->task_slots);
    if (attribution->is_shedding)
        problem_add(problems, SEVERITY_WARNING, origin,
                    "events are shed, since counting them at each context switch takes more than "
                    "max_overhead, %g%% of the machine; they come back when the load has passed, "
                    "or raise that under [agent]",
                    100 * config->max_overhead);
}

void cgroups_report(const struct collector *collector, struct problems *problems)
{
    const cgroup_section_list *sections = collector->monitor.cgroups.sections;
    const struct cgroup_hierarchy *hierarchy = &collector->monitor.cgroups.hierarchy;
    const struct saved_totals *saved = &collector->saved_totals;

    report_program(collector, problems);
    if (!sections->count)
        return;
    for (size_t i = 0; i < sections->count; i++)
        if (sections->at[i]->patterns.count)
            report_section(collector, problems, i);
    if (sections != &collector->config->cgroups &&
        collector->config->cgroup_method != METHOD_EVENTS)
        list_each (section, &collector->config->cgroups)
            report_skipped_presets(collector, problems, *section);
    /* The BPF program finds such a cgroup when it runs. */
    if (hierarchy->error && !collector->plan->uses_bpf)
        problem_add(problems, SEVERITY_WARNING, sections->at[0]->origin,
                    "cannot search %.200s (%s); make it readable by the agent's user",
                    hierarchy->unlisted, strerror(hierarchy->error));
    report_method(collector, problems, sections->at[0]->origin);
    if (saved->error)
        problem_add(problems, SEVERITY_WARNING, (struct origin){saved->path, 0},
                    "cannot save the cgroups' totals (%s), so a restart would lose them; give the "
                    "agent's user room and the right to write there",
                    strerror(saved->error));
}

uint64_t cgroups_report_id(const struct collector *collector)
{
    const struct cgroup_rows *table = &collector->monitor.cgroups;
    const struct attribution *attribution = &collector->monitor.attribution;
    const int states[] = {table->hierarchy.error, collector->saved_totals.error,
                          attribution->has_overflowed, attribution->has_overflowed_tasks,
                          attribution->is_shedding};
    uint64_t id = hash_bytes(0, states, sizeof(states));

    for (size_t i = 0; i < table->sections->count; i++) {
        const struct section_rows *section = &table->by_section[i];
        const bool facts[] = {has_rows(section), section->rows[CGROUP_WAITING] > 0};

        id = hash_bytes(id, facts, sizeof(facts));
    }
    return id;
}
