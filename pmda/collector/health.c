/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "collector/health.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "collector/private.h"

struct health {
    enum event_state state;
    const struct counter *counter; /* the one that is worst off */
};

const char *state_name(enum event_state state)
{
    static const char *const names[STATES] = {"counting", "multiplexed", "starved", "failing",
                                              "paused",   "offline",     "opening", "refused"};

    return names[state];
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
        return STATE_STARVED;
    case TOTAL_UNTRUSTED:
        return STATE_FAILING;
    default:
        return STATE_OPENING;
    }
}

static struct health health_of(const struct collector *collector, const struct series *series)
{
    static const int severity[STATES] = {
        [STATE_MULTIPLEXED] = 1, [STATE_OPENING] = 2, [STATE_STARVED] = 3, [STATE_FAILING] = 4};
    struct health worst = {.state = STATE_COUNTING};

    if (series->refusal)
        return (struct health){.state = STATE_REFUSED};
    if (collector->monitor.paused)
        return (struct health){.state = STATE_PAUSED};
    if (!series->values.count)
        return (struct health){.state = STATE_OFFLINE};
    list_each (value, &series->values) {
        for (size_t i = 0; i < value->term_count; i++) {
            enum event_state state = state_of(value->terms[i].counter);

            if (severity[state] > severity[worst.state])
                worst = (struct health){state, value->terms[i].counter};
        }
    }
    return worst;
}

enum event_state health_state(const struct collector *collector, const struct series *series)
{
    return health_of(collector, series).state;
}

static void explain_failure(const struct counter *counter, char *text, size_t size)
{
    const struct group *group = counter->group;
    int cpu = (int)counter->details->key.instance_cpu;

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
    else
        snprintf(text, size, "reading it fails on cpu%d (%s); see the kernel's log", cpu,
                 group->error ? strerror(group->error) : "a reading could not be trusted");
}

void health_explain(const struct collector *collector, const struct series *series, char *text,
                    size_t size)
{
    static const char *const reasons[STATES] = {
        [STATE_COUNTING] = "",
        [STATE_MULTIPLEXED] = "it takes turns, so it is an estimate; count fewer events at once",
        [STATE_PAUSED] = "perfalloc holds the counters; counting goes on when it ends",
        [STATE_OFFLINE] = "the CPUs that it needs are offline; it counts when they return",
        [STATE_OPENING] = "it has not had its first turn yet; fetch again",
    };
    struct health health = health_of(collector, series);

    if (health.state == STATE_FAILING)
        explain_failure(health.counter, text, size);
    else if (health.state == STATE_STARVED)
        snprintf(text, size,
                 "it is not running on cpu%d, where the NMI watchdog or a pinned perf user holds a "
                 "counter that it needs; %s",
                 (int)health.counter->details->key.instance_cpu,
                 health.counter->group->splittable
                     ? "the agent is splitting its group"
                     : "stop that user, or set kernel.nmi_watchdog=0");
    else if (health.state == STATE_OFFLINE && series->output->kind == OUTPUT_CGROUP)
        snprintf(text, size, "no cgroup is counted; check match and the limits under [cgroups]");
    else
        snprintf(text, size, "%s", series->refusal ?: reasons[health.state]);
}
