/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `check`: the dry run. */
#include <inttypes.h>

#include "collector/cost.h"
#include "collector/health.h"
#include "collector/inspect.h"
#include "common/text.h"
#include "metrics/catalog.h"
#include "tools/pcp-perfevent/local_run.h"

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

/* Every value has its duty cycle and the like, so those would only bury the rest. */
static bool is_companion(const struct metric *metric)
{
    return metric->kind == VALUE_DUTY_CYCLE ||
           (value_kind_has_interval(metric->kind) && metric->kind != VALUE_FORMULA);
}

static void print_metrics(struct pool *pool, const struct catalog *catalog)
{
    printf("\nMetrics:\n");
    list_each (metric, &catalog->metrics)
        if (!metric->builtin && !is_companion(metric) && !metric->series->output->is_for_formulas)
            printf("  %-60s %s\n", metric->name, instances_of(pool, metric->series));
}

static const char *format_encoding(struct pool *pool, const struct event *event,
                                   const struct evsel *evsel)
{
    static const char *const flags[] = {"exclude_user", "exclude_kernel", "exclude_hv",
                                        "exclude_idle", "exclude_host",   "exclude_guest",
                                        "pinned",       "exclusive"};
    const struct encoding *encoding = &evsel->encoding;
    const char *line = pool_printf(
        pool, "%s line=%d pmu=%s cpus=%s class=%s type=%" PRIu32 " config=0x%" PRIx64, event->name,
        event->origin.line, evsel->pmu->name, cpu_map_format(pool, evsel->cpus),
        counter_class_name(evsel->counter_class), encoding->type, encoding->config[0]);

    for (int word = 1; word < CONFIG_WORDS; word++)
        line = pool_printf(pool, "%s config%d=0x%" PRIx64, line, word, encoding->config[word]);
    for (size_t bit = 0; bit < COUNT_OF(flags); bit++)
        line = pool_printf(pool, "%s %s=%d", line, flags[bit], encoding->flags >> bit & 1);
    return pool_printf(pool, "%s precise_ip=%d", line, encoding->precision);
}

/* Each formula has its own copies of its events, which would all read the same. */
static void print_encodings(struct pool *pool, const struct event_set *events)
{
    struct table printed = {0};

    printf("\nEncodings:\n");
    list_each (event, &events->events) {
        list_each (evsel, &(*event)->evsels) {
            struct pool scratch = {0};
            const char *line = format_encoding(&scratch, *event, evsel);

            if (table_add_text(pool, &printed, line))
                printf("  %s\n", line);
            pool_free(&scratch);
        }
    }
}

/* With hundreds of groups, a whole number would say that they never run. */
static const char *percentage(struct pool *pool, double share)
{
    return pool_printf(pool, "%.*f%%", share < 0.01 ? 2 : 0, 100 * share);
}

static const char *counted(struct pool *pool, size_t count, const char *noun)
{
    return pool_printf(pool, "%zu %s%s", count, noun, count == 1 ? "" : "s");
}

static void print_layout(struct pool *pool, const struct collector_status *status,
                         const struct layout_summary *layout)
{
    bool uses_counters = layout->uses[COUNTER_GENERAL] || layout->uses[COUNTER_FIXED];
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
               counted(pool, layout->cgroups.count, "cgroup"),
               text_sanitize(text_join(pool, &layout->cgroups, ", ", CGROUPS_SHOWN)));
    printf(": %s; ", text_join(pool, &uses, ", ", SIZE_MAX));
    if (status->mode == COLLECTOR_DRY_RUN && uses_counters)
        printf("may not fit in one group");
    else
        printf("expected duty cycle %s", percentage(pool, layout->duty_cycle));
    printf("\n    %s\n", text_join(pool, &layout->names, " ", SIZE_MAX));
}

static void print_groups(struct pool *pool, const struct collector *collector)
{
    const struct collector_status status = collector_status(collector);
    layout_summary_list layouts = inspect_layouts(collector, pool);

    printf("\nGroups:\n");
    list_each (layout, &layouts)
        if ((*layout)->names.count)
            print_layout(pool, &status, *layout);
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
               counted(pool, cost->formulas, "formula"), counted(pool, cost->events, "event"),
               is_known ? "" : "at least ", counted(pool, cost->groups, "group"));
        if (is_known)
            printf("expected duty cycle %s\n", percentage(pool, cost->duty_cycle));
        else
            printf("duty cycle not known in a dry run\n");
    }
}

/* What only shows once the groups have been running. A formula is as well off as its events. */
static void report_health(struct collector *collector, struct problems *problems)
{
    collector_want_all(collector);
    collector_read(collector);
    list_each (series, &collector_series(collector)->outputs) {
        enum event_state state = health_state(collector, *series);
        char reason[PROBLEM_TEXT_MAX];

        if ((state != STATE_STARVED && state != STATE_FAILING) || (*series)->computation)
            continue;
        health_explain(collector, *series, reason, sizeof(reason));
        problem_add(problems, SEVERITY_WARNING, (*series)->output->origin, "%s: %s",
                    (*series)->name, reason);
    }
}

static void print_problems(const struct problems *problems)
{
    printf("\n");
    list_each (problem, &problems->list)
        printf("%s: %s\n", severity_name(problem->severity), problem->text);
    if (problems_unlisted(problems))
        printf("and %zu more\n", problems_unlisted(problems));
    printf("%u errors, %u warnings\n", problems->count[SEVERITY_ERROR],
           problems->count[SEVERITY_WARNING]);
}

int command_check(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    struct ids ids = {0};
    struct collector *collector = local_run_start(invocation);
    const struct collector_status status = collector_status(collector);
    const struct event_set *events = collector_events(collector);
    struct catalog *catalog =
        catalog_build(collector, (struct numbering){.pcp_domain = PERFEVENT_DOMAIN, .ids = &ids});
    bool failed;

    report_health(collector, &catalog->problems);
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
    print_problems(&catalog->problems);
    failed = catalog->problems.count[SEVERITY_ERROR] > 0;
    catalog_free(catalog);
    ids_free(&ids);
    collector_free(collector);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
