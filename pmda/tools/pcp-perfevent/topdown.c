/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `topdown`: picks the tree and the instances to show, or says why there is nothing to show. */
#include <err.h>
#include <inttypes.h>

#include "common/clock.h"
#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/agent_status.h"
#include "tools/pcp-perfevent/cpu_places.h"
#include "tools/pcp-perfevent/topdown_print.h"

#define INSTANCES_LISTED_MAX 256

struct topdown {
    struct sampler sampler;
    node_list tree;
    const char *cpu; /* an instance's name; NULL for the totals */
    bool is_local;   /* so that sysfs tells where the CPU is */
    text_list places;
    const struct watched *paused;
    bool printed;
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

static const char *why_no_tree(struct pool *pool, const struct topdown *topdown, int deepest)
{
    bool totals = !topdown->cpu;

    if (deepest < INT_MAX && tree_find(pool, totals, INT_MAX).count)
        return pool_printf(pool, "the tree has no node down to level %d; give a higher -l",
                           deepest);
    if (!topdown->sampler.archive)
        return pool_printf(pool, "the agent serves no topdown tree; %s", why_not_served(pool));
    if (!tree_find(pool, !totals, INT_MAX).count)
        return "the archive has no topdown tree; have pmlogger log perfevent.metric or "
               "perfevent.ratio.topdown, and perfevent.formula";
    if (totals)
        return "the archive has no totals; pick a CPU with -C, or have pmlogger log "
               "perfevent.metric.total or perfevent.ratio.topdown.total";
    return "the archive has only totals; leave out -C, or have pmlogger log all of "
           "perfevent.metric or perfevent.ratio.topdown";
}

/* The instances that the nodes have in this sample, each once. */
static text_list instances_of_tree(struct pool *pool, const node_list *tree)
{
    text_list names = {0};
    struct table seen = {0};

    list_each (node, tree)
        if ((*node)->value)
            list_each (reading, &(*node)->value->readings)
                if (*reading->instance && table_add_text(pool, &seen, reading->instance))
                    list_add(pool, &names, reading->instance);
    return names;
}

static bool names_cpu(const char *instance)
{
    const char *number = text_after(instance, "cpu");

    return number && *number && !number[strspn(number, DIGITS)];
}

static const char *offer_instances(struct pool *pool, const node_list *nodes)
{
    text_list names = instances_of_tree(pool, nodes);

    return pool_printf(pool, "give -C one of %s",
                       text_join(pool, &names, ", ", INSTANCES_LISTED_MAX));
}

/* The nodes that are counted by core or socket, where those of the CPU are not known. */
static node_list nodes_of_unknown_place(struct pool *pool, const struct topdown *topdown,
                                        const struct view *view)
{
    node_list nodes = {0};

    list_each (node, &topdown->tree) {
        const struct watched *metric = (*node)->value;

        if (!topdown->is_local && names_cpu(topdown->cpu) && metric && metric->readings.count &&
            *metric->readings.at[0].instance && !names_cpu(metric->readings.at[0].instance) &&
            !view_reaches(view, metric))
            list_add(pool, &nodes, *node);
    }
    return nodes;
}

/* NULL if the tree has the CPU, or if the sample is too empty to tell. */
static const char *why_no_cpu(struct pool *pool, const struct topdown *topdown,
                              const struct view *view)
{
    const struct view machine = {.tree = &topdown->tree, .instance = ""};
    node_list wider = nodes_of_unknown_place(pool, topdown, view);
    const char *why = NULL;

    if (wider.count)
        why = pool_printf(pool,
                          "%s is not counted by CPU, and %s does not say where %s is; look it up "
                          "with lscpu -e on that host, and %s",
                          wider.at[0]->name, topdown->sampler.archive ? "an archive" : "pmcd",
                          topdown->cpu, offer_instances(pool, &wider));
    list_each (node, &topdown->tree) {
        if (!view_reaches(view, (*node)->value))
            continue;
        if (why && !topdown->printed)
            warnx("%s", why);
        return NULL;
    }
    if (why)
        return why;
    if (!instances_of_tree(pool, &topdown->tree).count)
        return view_has_values(&machine) ? "the tree is counted only for the machine; leave out -C"
                                         : NULL;
    return pool_printf(pool, "the tree has no %s; %s", topdown->cpu,
                       offer_instances(pool, &topdown->tree));
}

static const char *why_no_values(struct pool *pool, const struct topdown *topdown)
{
    const double *paused = watched_value(topdown->paused, "");
    const char *time = client_format_time(pool, topdown->sampler.time);
    bool logged = topdown->sampler.archive;

    if (paused && *paused != 0)
        return pool_printf(pool, "no values at %s, as perfalloc had paused the agent; %s", time,
                           logged ? "pick another time with -S" : "try again when it has ended");
    return pool_printf(
        pool, "no values at %s, as the events did not count or the CPU was idle; %s", time,
        logged ? "pick another time with -S, and log " STATUS "paused to see perfalloc's pauses"
               : "see `pcp perfevent status`, or give a longer -t");
}

/* As when pmlogger was not running at that time. */
static void warn_if_late(struct pool *pool, const struct topdown *topdown)
{
    const struct sampler *sampler = &topdown->sampler;
    double seconds_late = (double)(sampler->time - sampler->sought) / SECOND;
    bool known = false;

    list_each (node, &topdown->tree) {
        const double *interval = watched_value((*node)->interval, "");

        /* Times are typed to the second. */
        if (interval && seconds_late <= *interval + 1)
            return;
        known |= interval != NULL;
    }
    if (sampler->sought && known)
        warnx("no sample covers %s, so this is the next one",
              client_format_time(pool, sampler->sought));
}

/* Returns NULL, or why it printed nothing. */
static const char *show_sample(struct pool *pool, struct topdown *topdown)
{
    struct view view = {.sampler = &topdown->sampler,
                        .tree = &topdown->tree,
                        .totals = !topdown->cpu,
                        .instance = topdown->cpu,
                        .places = topdown->places};
    /* Of totals, these are a hybrid CPU's core types. */
    text_list instances = instances_of_tree(pool, &topdown->tree);
    const char *why = topdown->cpu ? why_no_cpu(pool, topdown, &view) : NULL;
    bool has_values = false;

    if (why)
        return why;
    if (topdown->cpu || !instances.count) {
        instances = (text_list){0};
        list_add(pool, &instances, topdown->cpu ?: "");
    }
    list_each (instance, &instances) {
        view.instance = *instance;
        has_values |= view_has_values(&view);
    }
    if (!has_values)
        return why_no_values(pool, topdown);
    warn_if_late(pool, topdown);
    list_each (instance, &instances) {
        if (topdown->printed)
            putchar('\n');
        topdown->printed = true;
        view.instance = *instance;
        view_print(&view);
    }
    return NULL;
}

static void choose_cpu(struct topdown *topdown, struct invocation *invocation)
{
    const char *cpu = invocation->cpu;
    uint64_t number;

    if (!*cpu)
        errx(EXIT_USAGE, "-C is empty; give a CPU's number or an instance's name");
    topdown->cpu = cpu;
    topdown->is_local = !invocation->archive && (text_after(invocation->host, "local:") ||
                                                 text_after(invocation->host, "unix:"));
    if (!text_to_number(names_cpu(cpu) ? text_after(cpu, "cpu") : cpu, &number))
        return;
    topdown->cpu = pool_printf(&invocation->pool, "cpu%" PRIu64, number);
    if (topdown->is_local)
        topdown->places = cpu_places(&invocation->pool, number);
}

int command_topdown(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    struct topdown topdown = {0};
    int deepest = invocation->level ? option_count("-l", invocation->level) : INT_MAX;
    int status = EXIT_SUCCESS;

    if (invocation->cpu)
        choose_cpu(&topdown, invocation);
    sampler_open(&topdown.sampler, invocation);
    topdown.tree = tree_find(pool, !topdown.cpu, deepest);
    if (!topdown.tree.count)
        errx(EXIT_FAILURE, "%s", why_no_tree(pool, &topdown, deepest));
    tree_watch(pool, &topdown.tree, &topdown.sampler);
    topdown.paused = sampler_watch(&topdown.sampler, STATUS "paused", WATCH_COMPANION);
    while (sampler_next(&topdown.sampler)) {
        struct pool scratch = {0};
        const char *why = show_sample(&scratch, &topdown);

        if (why) {
            warnx("%s", why);
            status = EXIT_FAILURE;
        }
        pool_free(&scratch);
        if (fflush(stdout) != 0)
            err(EXIT_FAILURE, "cannot write");
    }
    sampler_close(&topdown.sampler);
    return status;
}
