/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/compare_events.h"

#include "collector/inspect.h"
#include "event/formula.h"
#include "tools/pcp-perfevent/perf_events.h"

/* Our count of one event, over several reads. */
struct our_count {
    struct comparison *comparison;
    const struct event *event;
    bool valid, multiplexed;
};

static double read_total(struct our_count *ours)
{
    struct event_sample sample =
        inspect_event(ours->comparison->collector, ours->comparison->pool, ours->event);

    ours->valid &= sample.valid;
    ours->multiplexed |= sample.multiplexed;
    return sample.total;
}

/* Our count is read on both sides of perf's start and stop, which gives bounds for perf's. */
static void compare_event(struct comparison *comparison, const struct event *event,
                          const cpu_map *cpus)
{
    struct pool *pool = comparison->pool;
    struct our_count ours = {.comparison = comparison, .event = event, .valid = true};
    const char *spelling = perf_spelling(pool, event);
    double before, started, stopping, after, theirs, tolerance;
    struct perf perf;
    bool counted;

    comparison_read_all(comparison);
    perf_events_start(&perf, pool, spelling, event->evsels.at[0].encoding.filter,
                      cpu_map_format(pool, cpus));
    counted = perf_tell(&perf, "ping");
    before = read_total(&ours);
    counted = counted && perf_tell(&perf, "enable");
    started = read_total(&ours);
    clock_sleep_until(clock_now() + WINDOW_NS);
    stopping = read_total(&ours);
    counted = counted && perf_tell(&perf, "disable");
    after = read_total(&ours);
    counted &= perf_events_finish(&perf, pool, &theirs, &ours.multiplexed);
    if (!counted || !ours.valid) {
        comparison_skip(comparison, event->name,
                        ours.valid ? pool_printf(pool, "perf cannot count %s", spelling)
                                   : "it did not run");
        return;
    }
    tolerance = ours.multiplexed ? MULTIPLEXED_TOLERANCE : TOLERANCE;
    comparison_add(comparison, event->name,
                   pool_printf(pool, "%.0f", (stopping - started + after - before) / 2),
                   pool_printf(pool, "%.0f", theirs),
                   theirs >= (stopping - started) * (1 - tolerance) &&
                       theirs <= (after - before) * (1 + tolerance),
                   ours.multiplexed);
}

static void add_events_of(struct pool *pool, const struct formula *formula, struct table *events)
{
    list_each (part, &formula->parts)
        list_each (input, &part->program.inputs)
            list_each (operand, &(*input)->operands)
                table_add(pool, events, &operand->event, sizeof(struct event *));
}

/* perf does not know the user's formulas or the bundles' ratios, so their events stand for them. */
static struct table events_of_own_formulas(struct pool *pool, const struct event_set *set)
{
    struct table events = {0};

    list_each (output, &set->outputs) {
        const struct formula *formula = (*output)->formula;

        if (!formula || formula->perf_name)
            continue;
        add_events_of(pool, formula, &events);
        if (formula->threshold)
            add_events_of(pool, formula->threshold, &events);
    }
    return events;
}

void compare_events(struct comparison *comparison)
{
    struct pool *pool = comparison->pool;
    const struct event_set *set = collector_events(comparison->collector);
    const struct table of_own_formulas = events_of_own_formulas(pool, set);
    struct table counters = {0}, spellings = {0};

    list_each (event, &set->events) {
        struct event_sample sample;
        bool is_new;

        /* With BPF a cgroup's event has system-wide counters, but those are not what is served. */
        if ((*event)->target != TARGET_SYSTEM)
            continue;
        if ((*event)->formula && !table_get(&of_own_formulas, event, sizeof(struct event *)))
            continue;
        sample = inspect_event(comparison->collector, pool, *event);
        if (!sample.identity)
            continue;
        /* The planner may give each formula its own counter for an event. One will do. */
        is_new = table_add_text(pool, &spellings,
                                pool_printf(pool, "%s %s", perf_spelling(pool, *event),
                                            cpu_map_format(pool, &sample.cpus)));
        if (!table_add(pool, &counters, &sample.identity, sizeof(sample.identity)))
            continue;
        if (is_new || !(*event)->formula)
            compare_event(comparison, *event, &sample.cpus);
    }
}
