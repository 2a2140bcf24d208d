/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/builtin.h"

#include "collector/health.h"
#include "metrics/agent.h"

enum figure {
    NOTHING,
    PAUSED,
    ERRORS,
    WARNINGS,
    DESCRIPTORS_OPEN,
    DESCRIPTORS_NEEDED,
    DESCRIPTOR_LIMIT,
    CGROUPS_COUNTED,
    CGROUPS_OMITTED,
    READS,
    READ_ERRORS,
    READ_TIME,
    FETCHES,
    RELOADS,
    REGROUPS,
};

static uint64_t figure(struct query query)
{
    const struct collector *collector = &query.agent->collector;
    const struct monitor *monitor = &collector->monitor;
    const uint64_t figures[] = {

        [PAUSED] = monitor->paused,
        [ERRORS] = query.agent->catalog->problems.count[SEVERITY_ERROR],
        [WARNINGS] = query.agent->catalog->problems.count[SEVERITY_WARNING],
        [DESCRIPTORS_OPEN] = monitor->descriptors,
        [DESCRIPTORS_NEEDED] = collector_descriptors_needed(collector),
        [DESCRIPTOR_LIMIT] = collector->descriptor_limit,
        [CGROUPS_COUNTED] = collector->plan->cgroup_count,
        [CGROUPS_OMITTED] = collector->cgroups.list.count - collector->plan->cgroup_count,
        [READS] = monitor->statistics.reads,
        [READ_ERRORS] = monitor->statistics.errors,
        [READ_TIME] = monitor->statistics.time_ns,
        [FETCHES] = query.agent->fetches,
        [RELOADS] = collector->reloads,
        [REGROUPS] = collector->regroups,
    };

    return figures[query.detail];
}

static uint64_t served(struct query query)
{
    return query.agent->collector.series->served[query.detail];
}

static const char *version(struct query query)
{
    (void)query;
    return PERFEVENT_VERSION;
}

/* A client's first sample after a pause spans part of it, so that sample says 0 as well. */
static uint64_t active(struct query query)
{
    const struct agent *agent = query.agent;

    if (agent->client->pauses_seen != agent->pauses)
        return 0;
    return collector_active(&agent->collector);
}

static const struct series *event_at(struct query query)
{
    return query.agent->collector.series->outputs.at[query.index];
}

static uint64_t event_code(struct query query)
{
    return health_of(event_at(query), &query.agent->collector.monitor).state;
}

static const char *event_state(struct query query)
{
    return state_name((enum state)event_code(query));
}

static const char *event_name(struct query query)
{
    return event_at(query)->name;
}

static const char *event_reason(struct query query)
{
    struct agent *agent = query.agent;

    health_explain(event_at(query), health_of(event_at(query), &agent->collector.monitor),
                   agent->reason, sizeof(agent->reason));
    return agent->reason;
}

static uint64_t events_in_state(struct query query)
{
    uint64_t count = 0;

    for (query.index = 0; query.index < query.agent->collector.series->outputs.count; query.index++)
        count += event_code(query) == (uint64_t)query.detail &&
                 !(event_at(query)->refusal && event_at(query)->output->optional);
    return count;
}

static const char *config_file(struct query query)
{
    return query.agent->collector.config->path;
}

static const char *config_section(struct query query)
{
    const struct static_section *section = query.agent->collector.events->section;

    return section ? section->header : "";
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
    return &query.agent->collector.series->groups.at[query.index];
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
#define FIGURE(which) LEVEL(figure), .detail = (which)
#define TALLY(which)                                                                               \
    PM_TYPE_U64, PM_SEM_COUNTER, {.dimCount = 1}, .number = figure, .detail = (which)
#define TIME                                                                                       \
    PM_TYPE_U64, PM_SEM_COUNTER,                                                                   \
    {                                                                                              \
        .dimTime = 1, .scaleTime = PM_TIME_NSEC                                                    \
    }
#define EVENTS_THAT_ARE(state) LEVEL(events_in_state), .detail = (state), .reads_all = true
#define SERVED(kind) PM_TYPE_32, PM_SEM_DISCRETE, .number = served, .detail = (kind)
#define STOCK(cluster, item) .as_stock = true, .stock_id = PMDA_PMID(cluster, item)

const struct builtin_metric builtin_metrics[] = {
    {ROOT ".version", PM_TYPE_STRING, PM_SEM_DISCRETE, .text = version, STOCK(0, 0)},
    {ROOT ".active", PM_TYPE_32, PM_SEM_DISCRETE, .number = active, .tells_of_pauses = true,
     STOCK(0, 1)},
    /* pmcd would list a dynamic subtree with nothing in it as a metric, so each has one of these.
     */
    {ROOT ".derived.active", SERVED(OUTPUT_DERIVED), STOCK(1, 0)},
    {ROOT ".bundle.active", SERVED(OUTPUT_BUNDLE)},
    {ROOT ".cgroup.active", SERVED(OUTPUT_CGROUP)},
    {RELOAD_METRIC, FIGURE(NOTHING)},

    {ROOT ".group.enabled", TIME, INDOM_GROUPS, .measure = MEASURE_ENABLED},
    {ROOT ".group.running", TIME, INDOM_GROUPS, .measure = MEASURE_RUNNING},
    {ROOT ".group.size", LEVEL(group_size), .indom = INDOM_GROUPS},
    {ROOT ".group.members", TEXT(group_members), .indom = INDOM_GROUPS},
    {ROOT ".group.pmu", TEXT(group_pmu), .indom = INDOM_GROUPS},

    {STATUS "event.name", TEXT(event_name), .indom = INDOM_EVENTS},
    {STATUS "event.state", TEXT(event_state), .indom = INDOM_EVENTS, .reads_all = true},
    {STATUS "event.code", LEVEL(event_code), .indom = INDOM_EVENTS, .reads_all = true},
    {STATUS "event.reason", TEXT(event_reason), .indom = INDOM_EVENTS, .reads_all = true},
    {STATUS "events.counting", EVENTS_THAT_ARE(STATE_COUNTING)},
    {STATUS "events.multiplexed", EVENTS_THAT_ARE(STATE_MULTIPLEXED)},
    {STATUS "events.starved", EVENTS_THAT_ARE(STATE_STARVED)},
    {STATUS "events.failing", EVENTS_THAT_ARE(STATE_FAILING)},
    {STATUS "events.refused", LEVEL(events_in_state), .detail = STATE_REFUSED},

    {STATUS "config.file", TEXT(config_file)},
    {STATUS "config.section", TEXT(config_section)},
    {STATUS "config.errors", FIGURE(ERRORS)},
    {STATUS "config.warnings", FIGURE(WARNINGS)},
    {STATUS "config.problem", TEXT(problem), .indom = INDOM_PROBLEMS},
    {STATUS "config.severity", TEXT(problem_severity), .indom = INDOM_PROBLEMS},

    {STATUS "descriptors.open", FIGURE(DESCRIPTORS_OPEN)},
    {STATUS "descriptors.needed", FIGURE(DESCRIPTORS_NEEDED)},
    {STATUS "descriptors.limit", FIGURE(DESCRIPTOR_LIMIT)},
    {STATUS "cgroups.counted", FIGURE(CGROUPS_COUNTED)},
    {STATUS "cgroups.omitted", FIGURE(CGROUPS_OMITTED)},
    {STATUS "paused", FIGURE(PAUSED)},
    {STATUS "reads", TALLY(READS)},
    {STATUS "read_errors", TALLY(READ_ERRORS)},
    {STATUS "read_time", TIME, .number = figure, .detail = READ_TIME},
    {STATUS "fetches", TALLY(FETCHES)},
    {STATUS "reloads", TALLY(RELOADS)},
    {STATUS "regroups", TALLY(REGROUPS)},
    {0},
};
