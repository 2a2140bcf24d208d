/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/cgroups.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "common/text.h"
#include "plan/targets.h"

#define MOVES_MISCOUNT "a running task that is moved can add its CPU's earlier counts to its cgroup"

enum {
    /* For the cgroups that no section chooses, which BPF must tell apart all the same. */
    SPARE_ROWS = 1024,
    ROWS_MAX = 4 * CGROUPS_MAX
};

bool cgroups_scan(struct collector *collector)
{
    const struct collector_options *options = &collector->options;
    struct pool scratch = {0};
    const target_list none = {0}, seen = attribution_new_cgroups(&collector->monitor.attribution,
                                                                 &scratch, collector->cgroups.root);
    bool changed = cgroups_refresh(
        &collector->cgroups, &(struct cgroups_request){
                                 &collector->config->cgroups,
                                 collector->plan ? &collector->plan->targets[TARGET_CGROUP] : &none,
                                 &seen, options->watch_cgroups, options->watch_state});

    if (options->watch_cgroups)
        options->watch_cgroups(options->watch_state, NULL);
    collector->cgroups_changed = false;
    pool_free(&scratch);
    return changed;
}

static bool has_cgroup_events(const struct collector *collector)
{
    list_each (event, &collector->events->events)
        if ((*event)->target == TARGET_CGROUP)
            return true;
    return false;
}

bool collector_wants_bpf(const struct collector *collector)
{
    return collector->config->cgroup_method != METHOD_EVENTS && kernel_bpf_is_built() &&
           !collector->monitor.attribution.error && has_cgroup_events(collector);
}

bool cgroups_choose_bpf(struct collector *collector)
{
    const struct topology *topology = &collector->machine.topology;
    size_t rows = SPARE_ROWS;

    /* As many again may have finished. */
    list_each (section, &collector->config->cgroups)
        rows += 2 * targets_limit(*section, true);
    collector->monitor.attribution.request = (struct bpf_request){
        .cpus = (unsigned)MAX(idset_highest(&topology->present) + 1, topology->cpus.count),
        .rows = (unsigned)MIN(rows, ROWS_MAX),
        .is_v1 = collector->cgroups.is_v1,
        .may_run_anywhere = !collector->config->cpus.ranges.count};
    return collector->cgroups.mount_point && collector_wants_bpf(collector);
}

const char *collector_cgroup_method(const struct collector *collector)
{
    if (!collector->cgroups.mount_point || !collector->config->cgroups.count)
        return "none";
    return collector->plan->attributes ? "bpf" : "events";
}

static const char *why_bpf_failed(const struct collector *collector)
{
    switch (collector->monitor.attribution.error) {
    case EPERM:
        return "the agent may not load BPF programs; it keeps CAP_BPF only if it starts as root "
               "with cgroups in its config, so restart pmcd";
    case EACCES:
        return "SELinux or the kernel's verifier refused the BPF program; -D appl2 logs more";
    case ENOMEM:
    case EMFILE:
    case ENFILE:
        return "there was no memory or no descriptor for the BPF program; restart pmcd to try "
               "again";
    default:
        return collector->cgroups.is_v1
                   ? "the kernel did not take the BPF program, which on cgroup v1 needs Linux 5.13 "
                     "and BTF; -D appl2 logs more"
                   : "the kernel did not take the BPF program, which needs Linux 5.13, and a "
                     "helper that 6.12.122 lacks; -D appl2 logs more";
    }
}

const char *collector_cgroup_method_reason(const struct collector *collector)
{
    const struct attribution *attribution = &collector->monitor.attribution;

    if (!collector->config->cgroups.count)
        return "the config has no [cgroups] section";
    if (!collector->cgroups.mount_point)
        return "no cgroup hierarchy is mounted, or no section has a pattern";
    if (collector->config->cgroup_method == METHOD_EVENTS)
        return "[agent] cgroup_method asks for it";
    if (!kernel_bpf_is_built())
        return "the agent was built without BPF; install clang and libbpf 1.0, and build it again";
    if (attribution->error)
        return why_bpf_failed(collector);
    if (!attribution->bpf)
        return collector->dry_run ? "it was not tried whether the kernel allows it"
                                  : "no event counts by cgroup";
    if (!attribution->features.has_names)
        return "the kernel allows it, but without BTF a cgroup that lasts under a second may show "
               "only in those above it, and " MOVES_MISCOUNT;
    if (!attribution->features.follows_moves)
        return "the kernel allows it, but " MOVES_MISCOUNT
               "; following it needs CONFIG_FAIR_GROUP_SCHED, and no [agent] cpus";
    return "the kernel allows it";
}

/* The kernel's events can be refused for one cgroup, as when its directory cannot be read. */
size_t cgroups_counted(const struct collector *collector, bool finished)
{
    const struct plan *plan = collector->plan;
    const struct target *last_refused = NULL;
    size_t count = 0;

    list_each (target, &plan->targets[TARGET_CGROUP])
        count += (target->finished_at != 0) == finished;
    for (size_t i = 0; i < plan->groups.count && !finished; i++) {
        const struct planned_group *planned = &plan->groups.at[i];

        if (planned->target->kind != TARGET_CGROUP || planned->target->finished_at ||
            planned->target == last_refused ||
            monitor_counter(&collector->monitor, planned->layout->members.at[0],
                            planned->event_cpu.instance_cpu, planned->target)
                    ->details->error != EACCES)
            continue;
        last_refused = planned->target;
        count--;
    }
    return count;
}

static void report_omission(const struct collector *collector, struct problems *problems,
                            const struct cgroup_section *section, const struct omission *omission)
{
    const char *descriptors = text_count(problems->pool, omission->descriptors, "file descriptor");
    const char *limit;

    if (omission->cause == OMITTED_FOR_MAX_CGROUPS)
        limit = pool_printf(problems->pool, "max_cgroups is %zu",
                            targets_limit(section, collector->plan->attributes));
    else if (omission->cause == OMITTED_FOR_MAX_DESCRIPTORS)
        limit = pool_printf(problems->pool, "each takes %s and max_descriptors is %" PRIu64,
                            descriptors, section->max_descriptors);
    else
        limit = pool_printf(problems->pool, "each takes %s and the limit on open files is %zu",
                            descriptors, collector->descriptor_limit);
    problem_add(problems, SEVERITY_WARNING, section->origin,
                "%s %s left out, from %.200s on, as %s; raise the limit, or match fewer",
                text_count(problems->pool, omission->count, "matching cgroup"),
                omission->count == 1 ? "is" : "are", omission->first, limit);
}

static void report_sections(const struct collector *collector, struct problems *problems)
{
    const cgroup_section_list *sections = &collector->config->cgroups;
    const struct cgroups *cgroups = &collector->cgroups;
    section_set matching = 0;

    list_each (target, &cgroups->list)
        matching |= target->sections;
    for (size_t i = 0; i < sections->count; i++) {
        const struct cgroup_section *section = sections->at[i];

        if (!section->patterns.count)
            continue;
        if (!cgroups->mount_point)
            problem_add(problems, SEVERITY_ERROR, section->origin,
                        "neither cgroup v2 nor v1's perf_event is mounted; mount one, and reload");
        else if (!(matching & section->bit))
            problem_add(problems, SEVERITY_NOTE, section->origin,
                        "no cgroup matches yet; patterns are paths below %.200s, without that part",
                        cgroups->mount_point);
        if (collector->plan->omissions[i].count)
            report_omission(collector, problems, section, &collector->plan->omissions[i]);
    }
}

void cgroups_report(const struct collector *collector, struct problems *problems)
{
    const struct config *config = collector->config;
    const struct cgroups *cgroups = &collector->cgroups;
    struct origin origin;

    if (!config->cgroups.count)
        return;
    origin = config->cgroups.at[0]->origin;
    report_sections(collector, problems);
    if (cgroups->error)
        problem_add(problems, SEVERITY_WARNING, origin,
                    "cannot search %.200s (%s); make it readable by the agent's user",
                    cgroups->unlisted, strerror(cgroups->error));
    if (cgroups->mount_point && !collector->plan->attributes &&
        config->cgroup_method != METHOD_EVENTS && has_cgroup_events(collector))
        problem_add(problems,
                    config->cgroup_method == METHOD_BPF ? SEVERITY_WARNING : SEVERITY_NOTE, origin,
                    "each cgroup takes its own descriptors and counters, as %s",
                    collector_cgroup_method_reason(collector));
    if (collector->monitor.attribution.has_overflowed)
        problem_add(
            problems, SEVERITY_WARNING, origin,
            "BPF's table of %u cgroups has been full, so some new ones were counted only in "
            "those above them, and had no value; raise max_cgroups, which makes it larger",
            collector->monitor.attribution.request.rows);
}
