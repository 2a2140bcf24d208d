/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/topdown_drill.h"

#include <err.h>
#include <math.h>

#include "collector/health.h"
#include "common/clock.h"
#include "common/text.h"
#include "event/formula.h"
#include "tools/pcp-perfevent/interrupt.h"
#include "tools/pcp-perfevent/topdown_run.h"
#include "tools/pcp-perfevent/topdown_show.h"

enum {
    NAMES_LISTED_MAX = 4,
    REASON_SIZE = 512
};

typedef LIST(const struct series *) formula_list;

struct drill {
    struct topdown *topdown;
    struct pool *pool;
    struct drill_setup setup;
    struct measurement measurement;
    struct table expanded; /* the nodes whose children have been asked for */
    unsigned windows;      /* that have been counted */
    const char *refusal;   /* why the last run could count nothing, or NULL */
    bool was_interrupted;
};

static int64_t wall_clock(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * (int64_t)SECOND + now.tv_nsec;
}

/* The tables put a node's children in a group named after it. Intel's names begin with tma_. */
static text_list groups_below(struct pool *pool, const struct node *parent)
{
    const char *name = parent ? node_plain_name(parent->name) : NULL;
    text_list groups = {0};

    list_add(pool, &groups, name ? pool_printf(pool, "tma_%s_group", name) : "TopdownL1");
    list_add(pool, &groups, name ? pool_printf(pool, "%s_group", name) : "PipelineL1");
    return groups;
}

/* Adds those of the groups that the tables have. */
static void add_known_groups(struct drill *drill, const struct node *parent, text_list *known)
{
    text_list groups = groups_below(drill->pool, parent);

    list_each (group, &groups)
        if (event_tables_metrics_under(&drill->topdown->here, *group).count)
            list_add(drill->pool, known, *group);
}

/* On a hybrid CPU the bundle's ratios are wanted by core type. They may have been refused. */
static formula_list formulas_of(struct drill *drill, const struct drill_run *run)
{
    const struct series_set *set = collector_series(run->collector);
    formula_list formulas = {0};

    list_each (series, &set->aggregates)
        if (output_is_formula((*series)->output))
            list_add(drill->pool, &formulas, *series);
    if (formulas.count)
        return formulas;
    list_each (series, &set->outputs)
        if (output_is_formula((*series)->output) && (*series)->output->target == drill->setup.kind)
            list_add(drill->pool, &formulas, *series);
    return formulas;
}

static const char *name_of(const struct series *series)
{
    return strrchr(series->output->name, '.') + 1;
}

/* NULL if the core type has no such formula. */
static const struct definition *definition_for(const struct series *series, const char *core_type)
{
    if (!series->refusal)
        list_each (part, &series->output->formula->parts)
            if (!part->core || (core_type && strcmp(part->core->name, core_type) == 0))
                return part->definition;
    return NULL;
}

static const char *sanitized(struct pool *pool, const char *text)
{
    return text ? text_sanitize(pool_copy(pool, text)) : NULL;
}

static void add_children(struct drill *drill, const struct drill_run *run, struct view *view,
                         const struct node *parent)
{
    struct pool *pool = drill->pool;
    const text_list groups = groups_below(pool, parent);
    const formula_list formulas = formulas_of(drill, run);
    const char *core_type = view->subject.core_type;

    list_each (series, &formulas) {
        const struct definition *definition = definition_for(*series, core_type);
        struct node *node;

        if (!definition || !text_any_alike(&definition->groups, &groups))
            continue;
        node = pool_new(pool, struct node);
        *node = (struct node){
            .name = sanitized(pool, name_of(*series)),
            .level = parent ? parent->level + 1 : 1,
            .parent_name = parent ? parent->name : NULL,
            .units = sanitized(pool, definition->unit),
            .scale = definition->scale,
            .description = node_describe(pool, sanitized(pool, definition->about ?: ""),
                                         sanitized(pool, definition->description ?: "")),
            .threshold = sanitized(pool, definition->threshold.text),
            .value = drill_run_number(run, *series, core_type, RESULT_VALUE),
            .dutycycle = drill_run_number(run, *series, core_type, RESULT_DUTY_CYCLE),
            .is_over = drill_run_number(run, (*series)->threshold, core_type, RESULT_VALUE),
            .window = drill->windows};
        /* The bundle has level 2 for only one of a hybrid CPU's core types. */
        if (!isnan(node->dutycycle) || (*series)->output->kind == OUTPUT_METRIC || !parent)
            list_add(pool, &view->nodes, node);
    }
}

static const char *first_error(struct pool *pool, const struct collector *collector)
{
    struct problems problems = {.pool = pool};

    collector_report(collector, &problems);
    list_each (problem, &problems.list)
        if (problem->severity == SEVERITY_ERROR)
            return sanitized(pool, problem->text);
    return NULL;
}

/* NULL if all the formulas can be counted. */
static const char *describe_refused(struct drill *drill, const formula_list *formulas)
{
    const char *reason = NULL;
    text_list names = {0};

    list_each (series, formulas) {
        if (!(*series)->refusal || (*series)->output->optional)
            continue;
        list_add(drill->pool, &names, name_of(*series));
        reason = reason ?: (*series)->refusal;
    }
    if (!reason)
        return NULL;
    return text_sanitize(pool_printf(drill->pool, "%s cannot be counted: %s",
                                     text_join(drill->pool, &names, ", ", NAMES_LISTED_MAX),
                                     reason));
}

/* False if there was nothing to count, a formula that `needs_all` is refused, or a signal came. */
static bool count(struct drill *drill, struct drill_run *run, const char *what, bool needs_all)
{
    const formula_list formulas = formulas_of(drill, run);
    bool can_count = false;

    list_each (series, &formulas)
        can_count |= !(*series)->refusal;
    drill->refusal = describe_refused(drill, &formulas);
    if (!can_count || (needs_all && drill->refusal)) {
        drill->refusal = drill->refusal ?: first_error(drill->pool, run->collector);
        return false;
    }
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "Counting %s\n", what);
    drill->was_interrupted = !drill_run_count(run);
    drill->windows++;
    return !drill->was_interrupted;
}

static void add_view(struct drill *drill, const struct drill_run *run, const char *core_type,
                     bool is_of_bundle)
{
    struct pool *pool = drill->pool;
    const struct snapshot_pair ends = {run->from, run->to};
    struct view view = {drill->setup.subject, .seconds = interval_length(ends)};

    if (!view.subject.title)
        view.subject = subject_of_core_type(pool, core_type);
    else if (core_type)
        view.subject.title = pool_printf(pool, "%s, %s", view.subject.title, core_type);
    view.subject.core_type = core_type;
    add_children(drill, run, &view, NULL);
    if (!view_has_values(&view))
        return;
    /* The bundle has counted level 2 along with level 1. */
    if (is_of_bundle && drill->topdown->deepest > 1)
        for (size_t i = view.nodes.count; i-- > 0;)
            add_children(drill, run, &view, view.nodes.at[i]);
    view_judge(pool, &view);
    list_add(pool, &drill->measurement.views, view);
}

static const char *why_no_values(struct drill *drill, const struct drill_run *run)
{
    const formula_list formulas = formulas_of(drill, run);
    const char *shed = collector_shed_events(run->collector, drill->pool);
    char reason[REASON_SIZE];

    if (shed && *shed)
        return "counting took more than [agent] max_overhead allows; raise that";
    list_each (series, &formulas) {
        enum event_state state = health_state(run->collector, *series);

        if (state == STATE_STARVED || state == STATE_FAILING || state == STATE_DEAD) {
            health_explain(run->collector, *series, reason, sizeof(reason));
            return sanitized(drill->pool, reason);
        }
    }
    return drill->setup.kind == TARGET_SYSTEM ? "the events did not count; give a longer -t"
                                              : "it did not run; give a longer -t";
}

/* False if nothing could be counted, so that another way is worth trying. */
static bool count_level_1(struct drill *drill, const text_list *groups)
{
    const struct machine *here = &drill->topdown->here;
    struct drill_run run = drill_run_open(&drill->setup, groups);
    bool has_counted = count(drill, &run, "level 1", groups->count > 0);

    if (has_counted && machine_is_hybrid(here) && drill->setup.kind == TARGET_SYSTEM)
        list_each (core, &here->cores)
            add_view(drill, &run, (*core)->name, !groups->count);
    else if (has_counted)
        add_view(drill, &run, NULL, !groups->count);
    if (has_counted && !drill->measurement.views.count)
        drill->refusal = why_no_values(drill, &run);
    drill_run_close(&run);
    return has_counted || drill->was_interrupted;
}

/* The bottleneck, if it may have nodes below it that are still to be counted. */
static const struct node *node_to_expand(const struct drill *drill, const struct view *view)
{
    const struct node *node = view->bottleneck;

    if (!node || node->level >= drill->topdown->deepest ||
        table_get(&drill->expanded, &node, sizeof(node)))
        return NULL;
    list_each (other, &view->nodes)
        if ((*other)->parent == node)
            return NULL;
    return node;
}

static void add_note(struct drill *drill, const char *note)
{
    if (note)
        list_add(drill->pool, &drill->measurement.notes, note);
}

/* A node that divided by zero has a duty cycle. */
static bool lacks_counts(const struct view *view, const struct node *parent)
{
    list_each (node, &view->nodes)
        if ((*node)->parent_name == parent->name && isnan((*node)->dutycycle))
            return true;
    return false;
}

/* A hybrid CPU's core types go down together, each by its own path. False at the bottom. */
static bool count_next_level(struct drill *drill)
{
    struct pool *pool = drill->pool;
    text_list groups = {0}, names = {0};
    struct drill_run run;
    bool has_counted;

    list_each (view, &drill->measurement.views) {
        if (!node_to_expand(drill, view))
            continue;
        list_add(pool, &names, view->bottleneck->name);
        add_known_groups(drill, view->bottleneck, &groups);
    }
    if (!groups.count) {
        const char *why = event_tables_why_no_metrics(&drill->topdown->here, pool);

        if (names.count && why)
            add_note(drill, pool_printf(pool, "deeper levels need the vendor's tables: %s", why));
        return false;
    }
    if (drill->setup.kind != TARGET_SYSTEM && machine_is_hybrid(&drill->topdown->here)) {
        add_note(drill,
                 "deeper levels differ between the core types, and a cgroup or process runs on "
                 "all; keep it to some CPUs, and drill those with -C alone");
        return false;
    }
    run = drill_run_open(&drill->setup, &groups);
    has_counted = count(
        drill, &run,
        pool_printf(pool, "the level under %s", text_join(pool, &names, " and ", SIZE_MAX)), false);
    add_note(drill, drill->refusal);
    list_each (view, &drill->measurement.views) {
        const struct node *parent = node_to_expand(drill, view);

        if (!parent || !has_counted)
            continue;
        table_add(pool, &drill->expanded, &parent, sizeof(parent));
        add_children(drill, &run, view, parent);
        if (lacks_counts(view, parent))
            add_note(drill, pool_printf(pool, "some nodes under %s have no values: %s",
                                        parent->name, why_no_values(drill, &run)));
        view_judge(pool, view);
    }
    drill_run_close(&run);
    return has_counted;
}

/* The bundle needs no tables, slots counter or whole cores, and counts by cgroup on any CPU. */
static void count_levels(struct drill *drill)
{
    text_list groups = {0};

    add_known_groups(drill, NULL, &groups);
    if (!groups.count || !count_level_1(drill, &groups))
        count_level_1(drill, &(text_list){0});
    while (drill->measurement.views.count && count_next_level(drill))
        continue;
}

int topdown_drill(struct topdown *topdown)
{
    struct pool *pool = &topdown->invocation->pool;
    struct drill drill = {topdown, pool, .setup = drill_setup_make(topdown)};
    char host[MAXHOSTNAMELEN + 1] = "";

    if (!machine_has_core_pmu(&topdown->here))
        errx(EXIT_FAILURE, "this machine has " NO_CORE_PMU ", so topdown cannot be counted");
    gethostname(host, MAXHOSTNAMELEN);
    drill.measurement = (struct measurement){text_sanitize(host), .start = wall_clock()};
    /* Some kernels must not close a cgroup's events before they are stopped, as a death would. */
    drill.setup.held = interrupt_hold();
    count_levels(&drill);
    interrupt_release(&drill.setup.held);
    drill.measurement.end = wall_clock();
    if (drill.was_interrupted)
        add_note(&drill, "interrupted before the last level");
    if (!drill.measurement.views.count)
        errx(EXIT_FAILURE, "level 1 has no values: %s",
             drill.was_interrupted ? "interrupted" : drill.refusal ?: "see `pcp perfevent check`");
    topdown_show(topdown, pool, &drill.measurement);
    return drill.was_interrupted ? EXIT_FAILURE : EXIT_SUCCESS;
}
