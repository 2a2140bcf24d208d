/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/builtin.h"

#include <math.h>

#include "collector/health.h"
#include "collector/program_text.h"
#include "metrics/agent.h"
#include "metrics/row_metrics.h"

enum statistic {
    ZERO,
    PAUSED,
    PAUSE_SECONDS,
    ERRORS,
    WARNINGS,
    DESCRIPTORS_OPEN,
    DESCRIPTORS_NEEDED,
    DESCRIPTOR_LIMIT,
    CGROUPS_COUNTED,
    CGROUPS_OMITTED,
    CGROUPS_FINISHED,
    CGROUP_SECTIONS,
    PROCESSES_SERVED,
    PROCESS_OVERFLOWS,
    CGROUPS_DROPPED,
    CGROUP_OVERFLOWS,
    ATTRIBUTION_TIME,
    SKIPPED_SWITCHES,
    READS,
    READ_ERRORS,
    READ_TIME,
    FETCHES,
    RELOADS,
    REGROUPS,
    BASELINE_BYTES,
    BASELINES_REFUSED,
    FORMULAS,
};

static uint64_t statistic(struct query query)
{
    const struct agent *agent = query.agent;
    const struct collector_status status = collector_status(agent->collector);
    const size_t *served = collector_series(agent->collector)->served;
    const uint64_t statistics[] = {
        [PAUSED] = status.mode == COLLECTOR_PAUSED,
        [PAUSE_SECONDS] = pause_seconds(&agent->pause),
        [ERRORS] = agent->catalog->problems.count[SEVERITY_ERROR],
        [WARNINGS] = agent->catalog->problems.count[SEVERITY_WARNING],
        [DESCRIPTORS_OPEN] = status.descriptors_open,
        [DESCRIPTORS_NEEDED] = status.descriptors_needed,
        [DESCRIPTOR_LIMIT] = status.descriptor_limit,
        [CGROUPS_COUNTED] = status.cgroups_counted,
        [CGROUPS_OMITTED] = status.cgroups_omitted,
        [CGROUPS_FINISHED] = status.cgroups_finished,
        [CGROUP_SECTIONS] = status.cgroup_sections,
        [PROCESSES_SERVED] = status.processes_served,
        [PROCESS_OVERFLOWS] = status.process_overflows,
        [CGROUPS_DROPPED] = status.cgroups_dropped,
        [ATTRIBUTION_TIME] = status.attribution_ns,
        [CGROUP_OVERFLOWS] = status.cgroup_overflows,
        [SKIPPED_SWITCHES] = status.skipped_switches,
        [READS] = status.reads,
        [READ_ERRORS] = status.read_errors,
        [READ_TIME] = status.read_time_ns,
        [FETCHES] = agent->fetches,
        [RELOADS] = status.reloads,
        [REGROUPS] = status.regroups,
        [BASELINE_BYTES] = status.snapshot_bytes,
        [BASELINES_REFUSED] = agent->baselines_refused,
        [FORMULAS] = served[OUTPUT_METRIC] + served[OUTPUT_RATIO],
    };

    return statistics[query.argument];
}

static const struct series_set *series_of(struct query query)
{
    return collector_series(query.agent->collector);
}

static uint64_t served(struct query query)
{
    return series_of(query)->served[query.argument];
}

static uint64_t aggregates(struct query query)
{
    uint64_t count = 0;

    list_each (series, &series_of(query)->aggregates)
        if (!(*series)->refusal)
            count++;
    return count;
}

static const char *version(struct query query)
{
    (void)query;
    return PERFEVENT_VERSION;
}

/* Each client must see active == 0 once after a pause, since its interval includes part of it. */
static uint64_t active(struct query query)
{
    const struct agent *agent = query.agent;

    if (agent->client->pauses_seen != agent->pauses)
        return 0;
    return collector_active(agent->collector);
}

static const struct series *event_at(struct query query)
{
    return series_of(query)->outputs.at[query.index];
}

static uint64_t event_code(struct query query)
{
    return health_state(query.agent->collector, event_at(query));
}

static const char *event_state(struct query query)
{
    return state_name((enum event_state)event_code(query));
}

static const char *event_name(struct query query)
{
    return event_at(query)->name;
}

static const char *event_reason(struct query query)
{
    struct agent *agent = query.agent;

    health_explain(agent->collector, event_at(query), agent->reason, sizeof(agent->reason));
    return agent->reason;
}

static double event_duty_cycle(struct query query)
{
    return health_duty_cycle(query.agent->collector, event_at(query));
}

static double event_checksum(struct query query)
{
    const struct series *series = event_at(query);

    return series->computation ? (double)program_checksum(series->output->formula) : NAN;
}

static uint64_t event_is_optional(struct query query)
{
    return event_at(query)->output->optional;
}

static bool is_skipped(const struct series *series)
{
    return series->refusal && series->output->optional;
}

static uint64_t events_in_state(struct query query)
{
    uint64_t count = 0;

    for (query.index = 0; query.index < series_of(query)->outputs.count; query.index++)
        if (event_code(query) == (uint64_t)query.argument && !is_skipped(event_at(query)))
            count++;
    return count;
}

static const char *config_file(struct query query)
{
    return collector_status(query.agent->collector).config_path;
}

static const char *config_section(struct query query)
{
    const struct static_section *section = collector_events(query.agent->collector)->section;

    return section ? section->header : "";
}

static const char *cgroup_method(struct query query)
{
    return collector_cgroup_method(query.agent->collector);
}

static const char *cgroup_method_reason(struct query query)
{
    return collector_cgroup_method_reason(query.agent->collector);
}

static const char *shed_events(struct query query)
{
    struct agent *agent = query.agent;
    struct pool scratch = {0};

    pmsprintf(agent->reason, sizeof(agent->reason), "%s",
              collector_shed_events(agent->collector, &scratch));
    pool_free(&scratch);
    return agent->reason;
}

static uint64_t demand(struct query query)
{
    return query.agent->client->demand;
}

static const char *lacks(struct query query)
{
    return collector_lacks(query.agent->collector);
}

static const char *online_cpus(struct query query)
{
    return query.agent->catalog->online_cpus;
}

static const char *pause_holders(struct query query)
{
    return query.agent->pause.text ?: "";
}

static const char *problem(struct query query)
{
    return query.agent->catalog->problems.list.at[query.index].text;
}

static const char *problem_severity(struct query query)
{
    return severity_name(query.agent->catalog->problems.list.at[query.index].severity);
}

static const struct group_summary *group_at(struct query query)
{
    return &series_of(query)->groups.at[query.index];
}

static uint64_t group_size(struct query query)
{
    return group_at(query)->size;
}

static const char *group_members(struct query query)
{
    return group_at(query)->members;
}

static const char *group_pmu(struct query query)
{
    return group_at(query)->pmu;
}

#define TEXT(function) PM_TYPE_STRING, PM_SEM_INSTANT, .text = (function)
#define LEVEL(function) PM_TYPE_U32, PM_SEM_INSTANT, .number = (function)
#define STATISTIC(which) LEVEL(statistic), .argument = (which)
#define COUNTER(which)                                                                             \
    PM_TYPE_U64, PM_SEM_COUNTER, {.dimCount = 1}, .number = statistic, .argument = (which)
#define TIME                                                                                       \
    PM_TYPE_U64, PM_SEM_COUNTER,                                                                   \
    {                                                                                              \
        .dimTime = 1, .scaleTime = PM_TIME_NSEC                                                    \
    }
#define REAL(function) PM_TYPE_DOUBLE, PM_SEM_INSTANT, .real = (function)
#define DATE(function) REAL(function), .units = {.dimTime = 1, .scaleTime = PM_TIME_SEC}
#define ONE_OF_ROWS(name, kind, ...)                                                               \
    {                                                                                              \
        STATUS name, __VA_ARGS__, .indom = (kind)                                                  \
    }
#define OF_ROWS(name, kind)                                                                        \
    ONE_OF_ROWS(name ".coverage", kind, REAL(row_metric_coverage)),                                \
        ONE_OF_ROWS(name ".start_time", kind, DATE(row_metric_start_time)),                        \
        ONE_OF_ROWS(name ".end_time", kind, DATE(row_metric_end_time))
#define OF_TASKS(name, kind)                                                                       \
    OF_ROWS(name, kind), ONE_OF_ROWS(name ".command", kind, TEXT(row_metric_command)),             \
        ONE_OF_ROWS(name ".cgroup", kind, TEXT(row_metric_cgroup)),                                \
        ONE_OF_ROWS(name ".uid", kind, LEVEL(row_metric_uid)),                                     \
        ONE_OF_ROWS(name ".pid", kind, LEVEL(row_metric_pid)),                                     \
        ONE_OF_ROWS(name ".tid", kind, LEVEL(row_metric_tid))
#define EVENTS_THAT_ARE(state) LEVEL(events_in_state), .argument = (state), .needs_read = true
#define SERVED(kind) PM_TYPE_32, PM_SEM_DISCRETE, .number = served, .argument = (kind)
#define STOCK(cluster, item) .has_stock_id = true, .stock_id = PMDA_PMID(cluster, item)

const struct builtin_metric builtin_metrics[] = {
    {ROOT ".version", PM_TYPE_STRING, PM_SEM_DISCRETE, .text = version, STOCK(0, 0)},
    {ROOT ".active", PM_TYPE_32, PM_SEM_DISCRETE, .number = active, .shows_pauses = true,
     STOCK(0, 1)},
    /* pmcd would list an empty dynamic subtree as a metric, so each has one of these. */
    {ROOT ".derived.active", SERVED(OUTPUT_DERIVED), STOCK(1, 0)},
    {ROOT ".bundle.active", SERVED(OUTPUT_BUNDLE)},
    {ROOT ".cgroup.active", SERVED(OUTPUT_CGROUP)},
    {ROOT ".process.active", SERVED(OUTPUT_PROCESS)},
    {ROOT ".task.active", SERVED(OUTPUT_TASK)},
    {ROOT ".metric.active", SERVED(OUTPUT_METRIC)},
    {ROOT ".ratio.active", SERVED(OUTPUT_RATIO)},
    {ROOT ".by.active", PM_TYPE_32, PM_SEM_DISCRETE, .number = aggregates},
    {ROOT ".formula.active", PM_TYPE_32, PM_SEM_DISCRETE, .number = statistic,
     .argument = FORMULAS},
    {RELOAD_METRIC, STATISTIC(ZERO)},
    {TASKS_METRIC, LEVEL(demand)},

    {ROOT ".group.enabled", TIME, INDOM_GROUPS, .measure = MEASURE_ENABLED},
    {ROOT ".group.running", TIME, INDOM_GROUPS, .measure = MEASURE_RUNNING},
    {ROOT ".group.size", LEVEL(group_size), .indom = INDOM_GROUPS},
    {ROOT ".group.members", TEXT(group_members), .indom = INDOM_GROUPS},
    {ROOT ".group.pmu", TEXT(group_pmu), .indom = INDOM_GROUPS},

    {STATUS "event.name", TEXT(event_name), .indom = INDOM_EVENTS},
    {STATUS "event.state", TEXT(event_state), .indom = INDOM_EVENTS, .needs_read = true},
    {STATUS "event.code", LEVEL(event_code), .indom = INDOM_EVENTS, .needs_read = true},
    {STATUS "event.reason", TEXT(event_reason), .indom = INDOM_EVENTS, .needs_read = true},
    {STATUS "event.optional", LEVEL(event_is_optional), .indom = INDOM_EVENTS},
    {STATUS "event.expected_dutycycle", REAL(event_duty_cycle), .indom = INDOM_EVENTS,
     .needs_read = true},
    {STATUS "event.checksum", REAL(event_checksum), .indom = INDOM_EVENTS},
    {STATUS "events.counting", EVENTS_THAT_ARE(STATE_COUNTING)},
    {STATUS "events.multiplexed", EVENTS_THAT_ARE(STATE_MULTIPLEXED)},
    {STATUS "events.starved", EVENTS_THAT_ARE(STATE_STARVED)},
    {STATUS "events.failing", EVENTS_THAT_ARE(STATE_FAILING)},
    {STATUS "events.shed", LEVEL(events_in_state), .argument = STATE_SHED},
    {STATUS "events.refused", LEVEL(events_in_state), .argument = STATE_REFUSED},

    {STATUS "lacks", TEXT(lacks)},
    {STATUS "online_cpus", TEXT(online_cpus)},
    {STATUS "config.file", TEXT(config_file)},
    {STATUS "config.section", TEXT(config_section)},
    {STATUS "config.errors", STATISTIC(ERRORS)},
    {STATUS "config.warnings", STATISTIC(WARNINGS)},
    {STATUS "config.problem", TEXT(problem), .indom = INDOM_PROBLEMS},
    {STATUS "config.severity", TEXT(problem_severity), .indom = INDOM_PROBLEMS},

    {STATUS "descriptors.open", STATISTIC(DESCRIPTORS_OPEN)},
    {STATUS "descriptors.needed", STATISTIC(DESCRIPTORS_NEEDED)},
    {STATUS "descriptors.limit", STATISTIC(DESCRIPTOR_LIMIT)},
    OF_ROWS("cgroup", INDOM_CGROUPS),
    ONE_OF_ROWS("cgroup.cpu_time", INDOM_CGROUPS, TIME, .number = row_metric_cpu_time),
    ONE_OF_ROWS("cgroup.earlier_runs", INDOM_CGROUPS, TEXT(row_metric_earlier_runs)),
    ONE_OF_ROWS("cgroup.named", INDOM_NAMES, LEVEL(row_metric_named), .needs_names = true),
    ONE_OF_ROWS("cgroups.name", INDOM_CGROUPS, TEXT(row_metric_name), .needs_names = true),
    OF_TASKS("process", INDOM_PROCESSES),
    OF_TASKS("task", INDOM_TASKS),
    {STATUS "processes.served", STATISTIC(PROCESSES_SERVED), .needs_rows = true},
    {STATUS "processes.overflows", COUNTER(PROCESS_OVERFLOWS)},
    {STATUS "cgroups.counted", STATISTIC(CGROUPS_COUNTED), .needs_rows = true},
    {STATUS "cgroups.omitted", STATISTIC(CGROUPS_OMITTED), .needs_rows = true},
    {STATUS "cgroups.finished", STATISTIC(CGROUPS_FINISHED), .needs_rows = true},
    {STATUS "cgroups.dropped", COUNTER(CGROUPS_DROPPED), .needs_rows = true},
    {STATUS "cgroups.sections", STATISTIC(CGROUP_SECTIONS)},
    {STATUS "cgroups.overflows", COUNTER(CGROUP_OVERFLOWS), .needs_rows = true},
    {STATUS "cgroups.skipped_switches", COUNTER(SKIPPED_SWITCHES), .needs_rows = true},
    {STATUS "attribution.time", TIME, .number = statistic, .argument = ATTRIBUTION_TIME,
     .needs_rows = true},
    {STATUS "attribution.shed", TEXT(shed_events)},
    {STATUS "cgroups.method", TEXT(cgroup_method)},
    {STATUS "cgroups.reason", TEXT(cgroup_method_reason)},
    {STATUS "paused", STATISTIC(PAUSED)},
    {STATUS "pause.duration", STATISTIC(PAUSE_SECONDS),
     .units = {.dimTime = 1, .scaleTime = PM_TIME_SEC}},
    {STATUS "pause.holders", TEXT(pause_holders)},
    {STATUS "reads", COUNTER(READS)},
    {STATUS "read_errors", COUNTER(READ_ERRORS)},
    {STATUS "read_time", TIME, .number = statistic, .argument = READ_TIME},
    {STATUS "fetches", COUNTER(FETCHES)},
    {STATUS "reloads", COUNTER(RELOADS)},
    {STATUS "regroups", COUNTER(REGROUPS)},
    {STATUS "baselines.size",
     PM_TYPE_U64,
     PM_SEM_INSTANT,
     {.dimSpace = 1},
     .number = statistic,
     .argument = BASELINE_BYTES},
    {STATUS "baselines.refused", COUNTER(BASELINES_REFUSED)},
};

const size_t builtin_metric_count = COUNT_OF(builtin_metrics);
