/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/health.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "collector/private.h"
#include "collector/value.h"

struct health {
    enum event_state state;
    const struct counter *counter; /* the one that is worst off */
    double duty_cycle;             /* the least that is planned */
    const struct counter *dead;    /* one whose event is dead, or NULL */
    bool serves_dead_events;
};

const char *state_name(enum event_state state)
{
    static const char *const names[STATES] = {"counting", "multiplexed", "starved", "failing",
                                              "paused",   "offline",     "opening", "refused",
                                              "dead",     "shed"};

    return names[state];
}

static int cpu_of(const struct counter *counter)
{
    return counter->group ? counter->group->event_cpu.instance_cpu
                          : (int)counter->details->key.instance_cpu;
}

static enum event_state state_while_at_zero(const struct counter *counter)
{
    return counter->running_ns > DEAD_NS ? STATE_DEAD : STATE_OPENING;
}

static enum event_state state_of(const struct counter *counter)
{
    const struct group *group = counter->group;

    if (!group)
        return counter->details->error ? STATE_FAILING : STATE_OPENING;
    if (group->error)
        return STATE_FAILING;
    switch (counter->state) {
    case TOTAL_CURRENT:
        return group_is_multiplexed(group) ? STATE_MULTIPLEXED : STATE_COUNTING;
    case TOTAL_STALLED:
        return group->stalled_ns > group->rotation.stall_limit_ns ? STATE_STARVED : STATE_OPENING;
    case TOTAL_UNMOVED:
        return state_while_at_zero(counter);
    case TOTAL_UNTRUSTED:
        return STATE_FAILING;
    default:
        return STATE_OPENING;
    }
}

static void find_worst(const struct series *series, struct health *worst)
{
    static const int severity[STATES] = {[STATE_MULTIPLEXED] = 1,
                                         [STATE_OPENING] = 2,
                                         [STATE_DEAD] = 3,
                                         [STATE_STARVED] = 4,
                                         [STATE_FAILING] = 5};

    list_each (value, &series->values) {
        for (size_t i = 0; i < value->term_count; i++) {
            const struct counter *counter = value->terms[i].counter;
            enum event_state state = state_of(counter);

            if (severity[state] < severity[STATE_OPENING] && counter_may_be_dead(counter)) {
                if (state_while_at_zero(counter) == STATE_DEAD)
                    worst->dead = counter;
                if (!worst->serves_dead_events)
                    state = state_while_at_zero(counter);
            }
            if (severity[state] > severity[worst->state]) {
                worst->state = state;
                worst->counter = counter;
            }
            if (counter->group && counter->group->duty_cycle < worst->duty_cycle)
                worst->duty_cycle = counter->group->duty_cycle;
        }
    }
}

static bool column_is_shed(const struct column *column)
{
    return column->state == COLUMN_SHED;
}

static struct health health_of(const struct collector *collector, const struct series *series)
{
    struct health worst = {.state = STATE_COUNTING, .duty_cycle = 1};

    if (series->refusal)
        return (struct health){.state = STATE_REFUSED};
    if (collector->monitor.paused && series_stops_in_pause(series))
        return (struct health){.state = STATE_PAUSED};
    if (series_has_column(series, column_is_shed))
        return (struct health){.state = STATE_SHED};
    if (!series->values.count || (series->row_sum && !series->row_sum->rows->served))
        return (struct health){.state = STATE_OFFLINE};
    if (!series->computation) {
        worst.serves_dead_events = series_serves_dead_events(series);
        find_worst(series, &worst);
        return worst;
    }
    list_each (part, &series->computation->parts)
        for (size_t i = 0; i < part->source->program.inputs.count; i++)
            find_worst(&part->inputs[i].input->series, &worst);
    return worst;
}

enum event_state health_state(const struct collector *collector, const struct series *series)
{
    return health_of(collector, series).state;
}

double health_duty_cycle(const struct collector *collector, const struct series *series)
{
    struct health health = health_of(collector, series);

    if (health.state != STATE_COUNTING && health.state != STATE_MULTIPLEXED)
        return NAN;
    return health.duty_cycle;
}

static void explain_failure(const struct counter *counter, char *text, size_t size)
{
    const struct group *group = counter->group;
    int cpu = cpu_of(counter);

    if (!group)
        snprintf(text, size, "it cannot be opened on cpu%d for now (%s); the agent keeps trying",
                 cpu, strerror(counter->details->error));
    else if (group->state == GROUP_LOST)
        snprintf(text, size,
                 "it has stopped on cpu%d, as when a CPU goes offline; the agent opens it again",
                 cpu);
    else if (group->error == ETIME)
        snprintf(text, size,
                 "there was no time to read it on cpu%d before pmcd's timeout; fetch fewer events "
                 "at once",
                 cpu);
    else if (group->error)
        snprintf(text, size, "reading it fails on cpu%d (%s); %s", cpu, strerror(group->error),
                 pmu_has(group->pmu, PMU_HYPERVISOR)
                     ? "check that its chip, core or virtual CPU is still there"
                     : "see the kernel's log");
    else
        snprintf(text, size,
                 "its last reading on cpu%d fell, leapt or came too late to be trusted; the gap is "
                 "estimated once readings are good again",
                 cpu);
}

static void explain_starvation(const struct counter *counter, char *text, size_t size)
{
    const struct group *group = counter->group;
    bool watchdog = pmu_has(group->pmu, PMU_WATCHDOG);
    const char *cure = watchdog ? "stop that user, or set kernel.nmi_watchdog=0" : "stop that user";

    snprintf(text, size,
             "it is not running on cpu%d, where %sa pinned perf user holds a counter that it "
             "needs; %s",
             cpu_of(counter), watchdog ? "the NMI watchdog or " : "",
             group->splittable ? "the agent is splitting its group" : cure);
}

static const char *why_never_advanced(const struct collector *collector)
{
    if (collector->machine.topology.is_guest)
        return "the hypervisor seems to filter it";
    return "this machine seems not to measure it";
}

static bool has_stopped(const struct counter *counter)
{
    if (counter->state == TOTAL_UNMOVED)
        return counter->total != 0;
    return counter->details->evidence->has_stopped;
}

static void explain_death(const struct collector *collector, const struct counter *counter,
                          char *text, size_t size)
{
    const struct pmu *pmu = collector->machine.pmus.at[counter->details->key.member.pmu];

    if (has_stopped(counter))
        snprintf(
            text, size,
            "%.200s has stopped advancing, as after a migration to a stricter host or when "
            "another program sets the counters' registers; it has values as soon as it goes on",
            counter->details->name);
    else if (counter->state == TOTAL_UNMOVED)
        snprintf(text, size,
                 "the kernel lists it, but on cpu%d it has never advanced, so this machine seems "
                 "not to measure it; nothing need be done",
                 cpu_of(counter));
    else if (pmu->has_cpumask)
        snprintf(text, size,
                 "it has never advanced in the package of cpu%d, so the driver or the firmware "
                 "seems not to measure it; it has values as soon as it does",
                 cpu_of(counter));
    else
        snprintf(text, size,
                 "%.200s has never advanced on any CPU, so %s; it has values as soon as it does",
                 counter->details->name, why_never_advanced(collector));
}

void health_explain(const struct collector *collector, const struct series *series, char *text,
                    size_t size)
{
    static const char *const reasons[STATES] = {
        [STATE_COUNTING] = "",
        [STATE_MULTIPLEXED] = "it takes turns, so it is an estimate; count fewer events at once",
        [STATE_PAUSED] = "perfalloc holds the counters; counting goes on when it ends",
        [STATE_OFFLINE] = "the CPUs that it needs are offline; it counts when they return",
        [STATE_SHED] = "reading it exceeds [agent] max_overhead; it returns when the load falls",
        [STATE_OPENING] = "it has not run for long enough yet; fetch again",
    };
    struct health health = health_of(collector, series);

    if (health.state == STATE_FAILING)
        explain_failure(health.counter, text, size);
    else if (health.state == STATE_STARVED)
        explain_starvation(health.counter, text, size);
    else if (health.state == STATE_DEAD)
        explain_death(collector, health.counter, text, size);
    else if (health.dead && health.serves_dead_events && has_stopped(health.dead))
        snprintf(text, size, "it has stopped advancing on every CPU, and its rate of 0 is false");
    else if (health.dead && health.serves_dead_events)
        snprintf(text, size,
                 "it has never advanced; unless it is a rare event, %s, and its 0 is false",
                 why_never_advanced(collector));
    else if (health.state == STATE_MULTIPLEXED && series->split)
        snprintf(text, size, "it takes turns, and %s", series->split);
    else if (health.state == STATE_OFFLINE && series->output->target == TARGET_CGROUP)
        snprintf(text, size, "no cgroup is counted; check match and the limits under [cgroups]");
    else
        snprintf(text, size, "%s", series->refusal ?: reasons[health.state]);
}
