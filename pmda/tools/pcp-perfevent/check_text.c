/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `check` prints for people. */
#include "collector/cost.h"
#include "common/text.h"
#include "tools/pcp-perfevent/check_print.h"
#include "tools/pcp-perfevent/lacks.h"

enum {
    INSTANCES_SHOWN = 8,
    CGROUPS_SHOWN = 2
};

static const char *instances_of(struct pool *pool, const struct series *series)
{
    text_list names = {0};
    cpu_map cpus = {0};

    if (!series->indom_key)
        return "machine";
    list_each (value, &series->values) {
        list_add(pool, &names, value->instance->name);
        list_add(pool, &cpus, {value->instance->cpu, value->instance->cpu});
    }
    if (!names.count)
        return "no instances now";
    if (series->by_cpu)
        return pool_printf(pool, "cpu%s", cpu_map_format(pool, &cpus));
    return text_sanitize(text_join(pool, &names, ", ", INSTANCES_SHOWN));
}

static void print_metrics(struct pool *pool, const struct catalog *catalog)
{
    printf("\nMetrics:\n");
    list_each (metric, &catalog->metrics)
        if (check_lists_metric(metric))
            printf("  %-60s %s\n", metric->name, instances_of(pool, metric->series));
}

static void print_encodings(struct pool *pool, const struct event_set *events)
{
    text_list lines = check_encodings(pool, events);

    printf("\nEncodings:\n");
    list_each (line, &lines)
        printf("  %s\n", *line);
}

static void print_layout(struct pool *pool, const struct collector_status *status,
                         const struct layout_summary *layout)
{
    text_list uses = {0};

    for (enum counter_class kind = 0; kind < COUNTER_CLASSES; kind++)
        if (layout->uses[kind])
            list_add(
                pool, &uses,
                pool_printf(pool, "%u %s", layout->uses[kind],
                            kind == COUNTER_NONE ? "without a counter" : counter_class_name(kind)));
    printf("  %s on cpu%s", layout->pmu, cpu_map_format(pool, &layout->cpus));
    if (layout->target == TARGET_CGROUP)
        printf(", for %s%s (%s)", layout->cgroups.count > 1 ? "each of " : "",
               text_count(pool, layout->cgroups.count, "cgroup"),
               text_sanitize(text_join(pool, &layout->cgroups, ", ", CGROUPS_SHOWN)));
    printf(": %s; ", text_join(pool, &uses, ", ", SIZE_MAX));
    if (!check_knows_duty_cycle(status, layout))
        printf("may not fit in one group");
    else
        printf("expected duty cycle %s", format_percentage(pool, layout->duty_cycle));
    printf("\n    %s\n", text_join(pool, &layout->names, " ", SIZE_MAX));
}

static void print_groups(struct pool *pool, const struct collector *collector)
{
    const struct collector_status status = collector_status(collector);
    layout_summary_list layouts = inspect_layouts(collector, pool);
    unsigned rotation_ms = inspect_rotation(collector, &layouts);

    printf("\nGroups:\n");
    list_each (layout, &layouts)
        if ((*layout)->names.count)
            print_layout(pool, &status, *layout);
    if (rotation_ms)
        printf(
            "\nRotation: groups take turns, so a timer interrupts each of their CPUs every %u ms, "
            "idle or not;\n  [agent] rotation sets that interval\n",
            rotation_ms);
    printf("\nDescriptors: %zu for events, %zu needed in all; the limit here is %zu\n",
           status.descriptors_planned, status.descriptors_needed, status.descriptor_limit);
}

static void print_cgroups(struct pool *pool, const struct collector *collector)
{
    const struct collector_status status = collector_status(collector);
    text_list attributed = inspect_attributed(collector, pool);

    if (!status.cgroup_sections)
        return;
    printf("\nCgroups:\n  %zu counted, %zu left out\n  method %s%s %s\n", status.cgroups_counted,
           status.cgroups_omitted, collector_cgroup_method(collector),
           status.mode == COLLECTOR_DRY_RUN && attributed.count ? ", but" : ", as",
           collector_cgroup_method_reason(collector));
    if (attributed.count)
        printf("  attributed to them from the groups below:\n    %s\n",
               text_join(pool, &attributed, " ", SIZE_MAX));
}

static void print_costs(struct pool *pool, const struct collector *collector)
{
    bool is_dry_run = collector_status(collector).mode == COLLECTOR_DRY_RUN;
    line_cost_list costs = cost_by_line(collector, pool);

    if (costs.count)
        printf("\nCost of [metrics]:\n");
    list_each (each, &costs) {
        const struct line_cost *cost = *each;
        bool is_known = !is_dry_run || !cost->uses_counters;

        if (!cost->formulas) {
            printf("  line %d: adds no formula\n", cost->origin.line);
            continue;
        }
        printf("  line %d: %s, %s, %s%s; ", cost->origin.line,
               text_count(pool, cost->formulas, "formula"), text_count(pool, cost->events, "event"),
               is_known ? "" : "at least ", text_count(pool, cost->groups, "group"));
        if (is_known)
            printf("expected duty cycle %s\n", format_percentage(pool, cost->duty_cycle));
        else
            printf("duty cycle not known in a dry run\n");
    }
}

static void print_problems(struct pool *pool, const struct problems *problems)
{
    printf("\n");
    list_each (problem, &problems->list)
        printf("%s: %s\n", severity_name(problem->severity), problem->text);
    if (problems_unlisted(problems))
        printf("and %zu more\n", problems_unlisted(problems));
    puts(problem_totals(pool, problems->count[SEVERITY_ERROR], problems->count[SEVERITY_WARNING]));
}

void check_print_text(struct invocation *invocation, const struct collector *collector,
                      const struct catalog *catalog)
{
    struct pool *pool = &invocation->pool;
    const struct collector_status status = collector_status(collector);
    const struct event_set *events = collector_events(collector);
    const text_list lacks = check_lacks(pool, collector);

    lacks_print(&lacks);
    printf("Config: %s%s\n", status.config_path,
           events->section
               ? text_sanitize(pool_printf(pool, ", section [%s]", events->section->header))
               : "");
    print_metrics(pool, catalog);
    if (invocation->verbose)
        print_encodings(pool, events);
    print_costs(pool, collector);
    print_cgroups(pool, collector);
    print_groups(pool, collector);
    if (status.mode == COLLECTOR_DRY_RUN)
        printf("Not verified%s: that the kernel has these events, and how many fit in a group.\n",
               invocation->dry_run ? "" : " without the privilege to count (run this as root)");
    else if (status.mode == COLLECTOR_PAUSED)
        printf("Not verified while perfalloc holds the counters: that the groups get to run.\n");
    print_problems(pool, &catalog->problems);
}
