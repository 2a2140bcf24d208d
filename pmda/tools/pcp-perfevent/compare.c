/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `compare`: counts each event of a config together with perf, and sees that the two agree. */
#include <err.h>
#include <signal.h>
#include <stdlib.h>

#include "collector/inspect.h"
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

/* Our count of one event, over several reads. */
struct our_count {
    struct collector *collector;
    struct pool *pool;
    const struct event *event;
    bool valid, multiplexed;
};

static double read_total(struct our_count *ours)
{
    struct event_sample sample = inspect_event(ours->collector, ours->pool, ours->event);

    ours->valid &= sample.valid;
    ours->multiplexed |= sample.multiplexed;
    return sample.total;
}

/* Ours is read before and after perf starts and stops, which gives bounds for perf's count. */
static enum outcome compare_event(struct our_count *ours, const cpu_map *cpus)
{
    struct pool *pool = ours->pool;
    const struct event *event = ours->event;
    const char *spelling = perf_spelling(pool, event);
    double before, started, stopping, after, theirs, tolerance;
    struct perf perf;
    bool counted, agree;

    perf_start(&perf, pool, spelling, event->evsels.at[0].encoding.filter,
               cpu_map_format(pool, cpus));
    counted = perf_tell(&perf, "ping");
    before = read_total(ours);
    counted = counted && perf_tell(&perf, "enable");
    started = read_total(ours);
    clock_sleep_until(clock_now() + WINDOW_NS);
    stopping = read_total(ours);
    counted = counted && perf_tell(&perf, "disable");
    after = read_total(ours);
    if (!perf_finish(&perf, &theirs, &ours->multiplexed) || !counted || !ours->valid) {
        printf("%-40s not compared: %s\n", event->name,
               ours->valid ? pool_printf(pool, "perf cannot count %s", spelling)
                           : "it did not run");
        return UNCOMPARED;
    }
    tolerance = ours->multiplexed ? MULTIPLEXED_TOLERANCE : TOLERANCE;
    agree = theirs >= (stopping - started) * (1 - tolerance) &&
            theirs <= (after - before) * (1 + tolerance);
    printf("%-40s %16.0f %16.0f  %s%s\n", event->name, (stopping - started + after - before) / 2,
           theirs, agree ? "agree" : "DIFFER", ours->multiplexed ? " (multiplexed)" : "");
    fflush(stdout);
    return agree ? AGREE : DIFFER;
}

int command_compare(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    unsigned outcomes[OUTCOMES] = {0};
    struct collector *collector = local_run_start(invocation);
    const struct collector_status status = collector_status(collector);
    struct problems problems = {.pool = pool};
    struct table compared = {0};

    if (status.mode == COLLECTOR_DRY_RUN)
        errx(EXIT_FAILURE, "counting needs privilege; run this as root");
    if (status.mode == COLLECTOR_PAUSED)
        errx(EXIT_FAILURE, "perfalloc holds the counters; try again when it has ended");
    signal(SIGPIPE, SIG_IGN);
    printf("Config: %s, on %s\n%-40s %16s %16s\n", status.config_path,
           collector_machine(collector)->topology.model, "event", "ours", "perf");
    list_each (event, &collector_events(collector)->events) {
        struct event_sample sample = inspect_event(collector, pool, *event);
        struct our_count ours = {
            .collector = collector, .pool = pool, .event = *event, .valid = true};

        /* Counters that wrap must not wait unread for their turn to be compared. */
        collector_want_all(collector);
        collector_read(collector);
        if (sample.identity &&
            table_add(pool, &compared, &sample.identity, sizeof(sample.identity)))
            outcomes[compare_event(&ours, &sample.cpus)]++;
    }
    collector_report(collector, &problems);
    list_each (problem, &problems.list)
        if (problem->severity == SEVERITY_ERROR)
            printf("not compared: %s\n", problem->text);
    outcomes[UNCOMPARED] += problems.count[SEVERITY_ERROR];
    printf("%u agree, %u differ, %u not compared\n", outcomes[AGREE], outcomes[DIFFER],
           outcomes[UNCOMPARED]);
    if (!outcomes[AGREE] && !outcomes[DIFFER])
        warnx("nothing was compared; see `pcp perfevent check`");
    collector_free(collector);
    return outcomes[AGREE] && !outcomes[DIFFER] && !outcomes[UNCOMPARED] ? EXIT_SUCCESS
                                                                         : EXIT_FAILURE;
}
