/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_served.h"

#include <err.h>
#include <limits.h>

#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/agent_status.h"
#include "tools/pcp-perfevent/demand.h"
#include "tools/pcp-perfevent/job_id.h"
#include "tools/pcp-perfevent/topdown_cgroup.h"
#include "tools/pcp-perfevent/topdown_cpus.h"
#include "tools/pcp-perfevent/topdown_show.h"

#define OR_DRILL "add --drill to count it now, as root"

enum {
    INSTANCES_LISTED_MAX = 256
};

struct source {
    struct topdown *topdown;
    struct sampler sampler;
    const char *prefix; /* as tree_find() takes it */
    struct tree tree;
    struct cpu_choice cpus;
    /* Each is NULL if the source lacks it, or it is not needed. */
    const struct watched *paused, *named, *pids, *tids;
};

/* Why the topdown bundle is refused, or NULL if the config does not ask for it. */
static const char *bundle_refusal(const struct agent_status *status)
{
    list_each (event, &status->events)
        if (strcmp(event->name, "bundle.topdown") == 0 ||
            strcmp(event->name, "bundle.topdown.slots") == 0)
            return event->reason;
    return NULL;
}

static const char *why_not_served(struct pool *pool)
{
    const struct agent_status status = agent_status_read(pool);

    list_each (lack, &status.lacks)
        if (text_after(*lack, NO_CORE_PMU))
            return pool_printf(pool, "this machine has %s", *lack);
    return bundle_refusal(&status) ?: "add topdown under [bundles], and reload";
}

static const char *why_no_tree_of_rows(struct pool *pool, const struct source *source)
{
    const char *noun = source->topdown->pid ? "process" : "cgroup";
    const char *section = source->topdown->pid ? "processes" : "cgroups";

    if (source->sampler.archive)
        return pool_printf(pool,
                           "the archive has no topdown tree by %s; add `events = topdown` under "
                           "[%s], and log pmlogconf's group perfevent/%s",
                           noun, section, section);
    return pool_printf(pool,
                       "the agent serves no topdown tree by %s; " OR_DRILL
                       ", or add `events = topdown` under [%s]",
                       noun, section);
}

static const char *why_no_tree(struct pool *pool, const struct source *source)
{
    const struct topdown *topdown = source->topdown;
    bool totals = !source->prefix;

    if (topdown->deepest < INT_MAX && tree_find(pool, source->prefix, INT_MAX).nodes.count)
        return pool_printf(pool, "the tree has no node down to level %d; give a higher -l",
                           topdown->deepest);
    if (topdown->cgroup || topdown->pid)
        return why_no_tree_of_rows(pool, source);
    if (!source->sampler.archive)
        return pool_printf(pool, "the agent serves no topdown tree; %s", why_not_served(pool));
    if (!tree_find(pool, totals ? "" : NULL, INT_MAX).nodes.count)
        return "the archive has no topdown tree; have pmlogger log perfevent.metric or "
               "perfevent.ratio.topdown, and perfevent.formula, on a machine with a hardware PMU";
    if (totals)
        return "the archive has no totals; pick a CPU with -C, or have pmlogger log "
               "perfevent.metric.total or perfevent.ratio.topdown.total";
    return "the archive has only totals; leave out -C, or have pmlogger log all of "
           "perfevent.metric or perfevent.ratio.topdown";
}

/* NULL unless some nodes are counted by core or socket, and those of the CPUs are not known. */
static const char *why_unplaced(struct pool *pool, const struct source *source)
{
    const struct tree_selection *selection = source->cpus.selections.at;
    struct tree wider = {0};
    text_list names;

    list_each (served, &source->tree.nodes) {
        const struct watched *metric = served->value;
        const char *instance =
            metric && metric->readings.count ? list_last(&metric->readings)->instance : "";

        if (source->cpus.lacks_places && *instance && !instance_is_cpu(instance) &&
            !selection_reaches(selection, served))
            list_add(pool, &wider.nodes, (struct served_node){served->node, .desc = served->desc});
    }
    if (!wider.nodes.count)
        return NULL;
    names = tree_instances(pool, &wider);
    return pool_printf(pool,
                       "%s is not counted by CPU, and %s does not say where %s %s; look it up with "
                       "lscpu -e on that host, and give -C one of %s",
                       wider.nodes.at[0].node.name, source->sampler.archive ? "an archive" : "pmcd",
                       selection->subject.title, idset_size(&selection->cpus) ? "are" : "is",
                       text_join(pool, &names, ", ", INSTANCES_LISTED_MAX));
}

static bool group_does_not_add_up(const struct source *source)
{
    list_each (served, &source->tree.nodes) {
        list_each (group, &source->sampler.groups) {
            const struct reading *reading = watched_reading(served->value, group->name);

            if (reading && reading->method == METHOD_MEAN)
                return true;
        }
    }
    return false;
}

static const char *why_no_values(struct pool *pool, const struct source *source)
{
    const double *paused = watched_value(source->paused, "");
    const char *time = client_format_time(pool, source->sampler.time);
    bool logged = source->sampler.archive;

    if (group_does_not_add_up(source))
        return "only the counters of CPUs of one core type add up; give -C one CPU, or have "
               "pmlogger log perfevent.bundle or perfevent.formula.event, and perfevent.status";
    if (paused && *paused != 0)
        return pool_printf(pool, "no values at %s, as perfalloc had paused the agent; %s", time,
                           logged ? "pick another time with -S" : "try again when it has ended");
    return pool_printf(
        pool, "no values at %s, as the events did not count or %s; %s", time,
        source->topdown->cgroup || source->topdown->pid ? "it did not run" : "the CPU was idle",
        logged ? "pick another time with -S, and log " STATUS "paused to see perfalloc's pauses"
               : "see `pcp perfevent status`, or give a longer -t");
}

static const char *why_no_row(struct pool *pool, const struct source *source)
{
    const struct topdown *topdown = source->topdown;
    const char *row = topdown->pid ? pool_printf(pool, "process %d", topdown->pid)
                                   : pool_printf(pool, "cgroup '%s'", topdown->cgroup);

    if (source->sampler.archive)
        return pool_printf(pool, "no %s was counted at %s; `top` lists those that were", row,
                           client_format_time(pool, source->sampler.time));
    return pool_printf(
        pool, "the agent counts no %s%s; see `top`, or " OR_DRILL, row,
        topdown->pid ? " by itself, as it did not run, or is young and summed with its like" : "");
}

static selection_list select_totals(struct pool *pool, const struct source *source)
{
    text_list core_types = tree_instances(pool, &source->tree);
    selection_list selections = {0};

    list_each (type, &core_types)
        list_add(pool, &selections, {subject_of_core_type(pool, *type), .instance = *type});
    if (!selections.count)
        list_add(pool, &selections, {subject_of_core_type(pool, NULL), .instance = ""});
    return selections;
}

/* The path of the cgroup that has such a name as shop/web-0, or NULL. */
static const char *path_named(struct pool *pool, const struct source *source)
{
    const struct job_id id = job_id_parse(pool, source->topdown->cgroup);
    text_list paths = {0};

    if (source->named)
        list_each (name, &source->named->readings) {
            const struct reading *own =
                watched_reading_by_id(source->tree.nodes.at[0].value, name->id);

            if (own && job_id_matches_name(&id, name->instance))
                list_add(pool, &paths, own->instance);
        }
    return paths.count == 1 ? paths.at[0] : NULL;
}

static selection_list select_cgroup(struct pool *pool, const struct source *source)
{
    text_list paths = tree_instances(pool, &source->tree);
    const char *path =
        cgroup_pick(pool, source->topdown->cgroup, &paths) ?: path_named(pool, source);
    selection_list selections = {0};

    if (path)
        list_add(pool, &selections,
                 {{pool_printf(pool, "cgroup %s", path), .cgroup = path}, .instance = path});
    return selections;
}

/* In a period, several processes can have had the pid. */
static selection_list select_process(struct pool *pool, const struct source *source)
{
    int pid = source->topdown->pid;
    selection_list selections = {0};

    if (source->pids)
        list_each (row, &source->pids->readings)
            if (row->value == pid && !watched_value(source->tids, row->instance))
                list_add(pool, &selections,
                         {{pool_printf(pool, "process %d%s", pid, strchr(row->instance, ' ') ?: ""),
                           .pid = pid},
                          .instance = row->instance});
    return selections;
}

static selection_list selections_of(struct pool *pool, const struct source *source)
{
    if (source->topdown->cgroup)
        return select_cgroup(pool, source);
    if (source->topdown->pid)
        return select_process(pool, source);
    return source->cpus.selections.count ? source->cpus.selections : select_totals(pool, source);
}

/* Returns NULL, or why it printed nothing. */
static const char *show_sample(struct pool *pool, const struct source *source)
{
    const struct sampler *sampler = &source->sampler;
    const selection_list selections = selections_of(pool, source);
    const char *unplaced = why_unplaced(pool, source);
    struct measurement measurement = {sampler->host, sampler->is_period ? sampler->earlier_time : 0,
                                      .end = sampler->time};

    if (!selections.count)
        return why_no_row(pool, source);
    list_each (selection, &selections) {
        struct view view = tree_view(pool, &source->tree, sampler, selection);

        view_judge(pool, &view);
        if (view_has_values(&view))
            list_add(pool, &measurement.views, view);
    }
    if (!measurement.views.count)
        return unplaced ?: why_no_values(pool, source);
    if (unplaced && !source->topdown->has_printed)
        list_add(pool, &measurement.notes, unplaced);
    if (sampler->caveat)
        list_add(pool, &measurement.notes, sampler->caveat);
    topdown_show(source->topdown, pool, &measurement);
    return NULL;
}

/* For root, the agent counts of every process what it counts of some cgroups or processes. */
static const char *prefix_for_processes(struct pool *pool, const struct source *source)
{
    if (!source->sampler.archive &&
        (tree_find(pool, "process.", INT_MAX).nodes.count ||
         tree_find(pool, "cgroup.", INT_MAX).nodes.count) &&
        demand_tasks(DEMAND_PROCESSES) >= 0)
        return "task.";
    return "process.";
}

static void find_tree(struct pool *pool, struct source *source)
{
    struct topdown *topdown = source->topdown;

    if (topdown->invocation->cpu) {
        source->prefix = "";
        source->cpus = cpus_choose(topdown->invocation, &topdown->here, topdown->deepest);
        source->tree = source->cpus.tree;
        return;
    }
    if (topdown->cgroup)
        source->prefix = "cgroup.";
    else if (topdown->pid)
        source->prefix = prefix_for_processes(pool, source);
    source->tree = tree_find(pool, source->prefix, topdown->deepest);
}

static const struct watched *watch_status(struct source *source, const char *prefix,
                                          const char *name)
{
    return sampler_watch(
        &source->sampler,
        pool_printf(&source->topdown->invocation->pool, STATUS "%s%s", prefix, name),
        WATCH_FOLLOWING);
}

static void watch(struct pool *pool, struct source *source)
{
    tree_watch(pool, &source->tree, &source->sampler);
    source->paused = watch_status(source, "", "paused");
    if (source->topdown->cgroup)
        source->named = watch_status(source, source->prefix, "named");
    if (source->topdown->pid) {
        source->pids = watch_status(source, source->prefix, "pid");
        source->tids = watch_status(source, source->prefix, "tid");
    }
    list_each (selection, &source->cpus.selections)
        if (selection->members.count)
            list_add(pool, &source->sampler.groups, {selection->instance, selection->members});
}

int topdown_read_served(struct topdown *topdown)
{
    struct pool *pool = &topdown->invocation->pool;
    struct source source = {.topdown = topdown};
    int status = EXIT_SUCCESS;

    sampler_open(&source.sampler, topdown->invocation);
    find_tree(pool, &source);
    if (!source.tree.nodes.count)
        errx(EXIT_FAILURE, "%s", why_no_tree(pool, &source));
    watch(pool, &source);
    while (sampler_next(&source.sampler)) {
        struct pool scratch = {0};
        const char *why = show_sample(&scratch, &source);

        if (why) {
            warnx("%s", why);
            status = EXIT_FAILURE;
        }
        pool_free(&scratch);
    }
    sampler_close(&source.sampler);
    return status;
}
