/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `compare`: counts each event of a config together with perf, and sees that the two agree. */
#include <err.h>
#include <signal.h>
#include <stdlib.h>

#include "collector/refusal.h"
#include "common/clock.h"
#include "tools/pcp-perfevent/local_run.h"
#include "tools/pcp-perfevent/perf.h"

#define WINDOW_NS (500 * MILLISECOND)
#define TOLERANCE 0.01
#define MULTIPLEXED_TOLERANCE 0.10

enum outcome {
    AGREE,
    DIFFER,
    UNCOMPARED,
    OUTCOMES
};

struct subject {
    struct collector *collector;
    counter_list counters;
    cpu_map cpus;
    bool valid, multiplexed;
};

static struct subject subject_of(struct pool *pool, struct collector *collector,
                                 const struct event *event)
{
    const struct series_sources sources = {.plan = collector->plan, .monitor = &collector->monitor};
    struct subject subject = {.collector = collector, .valid = true};

    list_each (evsel, &event->evsels) {
        list_each (event_cpu, evsel->cpus) {
            struct counter *counter;

            refusal_at(&sources, evsel, event_cpu->instance_cpu, NULL, &counter);
            if (counter && counter->group) {
                list_add(pool, &subject.counters, counter);
                list_add(pool, &subject.cpus, *event_cpu);
            }
        }
    }
    return subject;
}

static double take_total(struct subject *subject)
{
    double total = 0;

    list_each (counter, &subject->counters)
        monitor_want(&subject->collector->monitor, (*counter)->group);
    collector_read(subject->collector);
    list_each (counter, &subject->counters) {
        total += counter_real_total(*counter);
        subject->valid &= (*counter)->valid;
        subject->multiplexed |= (*counter)->group->multiplexed;
    }
    return total;
}

/* Ours is read on both sides of perf's start and stop, so perf's count must lie between two of
 * ours. */
static enum outcome compare_event(struct pool *pool, struct subject *subject,
                                  const struct event *event)
{
    const char *spelling = perf_spelling(pool, event);
    double before, started, stopping, after, theirs, tolerance;
    struct perf perf;
    bool counted, agree;

    perf_start(&perf, pool, spelling, cpu_map_format(pool, &subject->cpus));
    counted = perf_tell(&perf, "ping");
    before = take_total(subject);
    counted = counted && perf_tell(&perf, "enable");
    started = take_total(subject);
    clock_sleep_until(clock_now() + WINDOW_NS);
    stopping = take_total(subject);
    counted = counted && perf_tell(&perf, "disable");
    after = take_total(subject);
    if (!perf_finish(&perf, &theirs, &subject->multiplexed) || !counted || !subject->valid) {
        printf("%-40s not compared: %s\n", event->name,
               subject->valid ? pool_printf(pool, "perf cannot count %s", spelling)
                              : "it did not run");
        return UNCOMPARED;
    }
    tolerance = subject->multiplexed ? MULTIPLEXED_TOLERANCE : TOLERANCE;
    agree = theirs >= (stopping - started) * (1 - tolerance) &&
            theirs <= (after - before) * (1 + tolerance);
    printf("%-40s %16.0f %16.0f  %s%s\n", event->name, (stopping - started + after - before) / 2,
           theirs, agree ? "agree" : "DIFFER", subject->multiplexed ? " (multiplexed)" : "");
    fflush(stdout);
    return agree ? AGREE : DIFFER;
}

int command_compare(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    unsigned outcomes[OUTCOMES] = {0};
    struct collector collector;
    struct problems problems = {.pool = pool};
    struct table compared = {0};

    if (!local_run_start(invocation, &collector))
        errx(EXIT_FAILURE, "counting needs privilege; run this as root");
    if (collector.monitor.paused)
        errx(EXIT_FAILURE, "perfalloc holds the counters; try again when it has ended");
    signal(SIGPIPE, SIG_IGN);
    printf("Config: %s, on %s\n%-40s %16s %16s\n", collector.config->path,
           collector.machine.topology.model, "event", "ours", "perf");
    list_each (event, &collector.events->events) {
        struct subject subject = subject_of(pool, &collector, *event);

        if (subject.counters.count &&
            table_add(pool, &compared, subject.counters.at, sizeof(struct counter *)))
            outcomes[compare_event(pool, &subject, *event)]++;
    }
    collector_report(&collector, &problems);
    list_each (problem, &problems.list)
        if (problem->severity == SEVERITY_ERROR)
            printf("not compared: %s\n", problem->text);
    outcomes[UNCOMPARED] += problems.count[SEVERITY_ERROR];
    printf("%u agree, %u differ, %u not compared\n", outcomes[AGREE], outcomes[DIFFER],
           outcomes[UNCOMPARED]);
    if (!outcomes[AGREE] && !outcomes[DIFFER])
        warnx("nothing was compared; see `pcp perfevent check`");
    collector_free(&collector);
    return outcomes[AGREE] && !outcomes[DIFFER] && !outcomes[UNCOMPARED] ? EXIT_SUCCESS
                                                                         : EXIT_FAILURE;
}
