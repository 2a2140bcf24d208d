/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/agent_status.h"

#include <err.h>
#include <math.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/idset.h"
#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/client.h"
#include "tools/pcp-perfevent/lacks.h"

#define MEASURING_NS (250 * MILLISECOND)

static void read_events(struct pool *pool, struct agent_status *status)
{
    enum {
        NAME,
        STATE,
        REASON,
        OPTIONAL,
        DUTY_CYCLE
    };
    static const char *const names[] = {[NAME] = STATUS "event.name",
                                        [STATE] = STATUS "event.state",
                                        [REASON] = STATUS "event.reason",
                                        [OPTIONAL] = STATUS "event.optional",
                                        [DUTY_CYCLE] = STATUS "event.expected_dutycycle"};
    const sample_list *columns = client_fetch(pool, names, COUNT_OF(names));
    size_t count = MIN(columns[NAME].count, MIN(columns[STATE].count, columns[REASON].count));
    struct table duty_cycles = {0}; /* not every event has one */

    list_each (sample, &columns[DUTY_CYCLE])
        table_put(pool, &duty_cycles, &sample->instance, sizeof(int), (void *)sample->text);
    for (size_t i = 0; i < count; i++) {
        const struct sample *name = &columns[NAME].at[i];
        const char *duty_cycle = table_get(&duty_cycles, &name->instance, sizeof(int));
        const char *state = columns[STATE].at[i].text;
        bool is_optional = i < columns[OPTIONAL].count && *columns[OPTIONAL].at[i].text == '1';

        list_add(pool, &status->events,
                 {.name = name->text,
                  .state = state,
                  .reason = columns[REASON].at[i].text,
                  .duty_cycle = duty_cycle ? strtod(duty_cycle, NULL) : NAN,
                  .is_skipped = is_optional && strcmp(state, "refused") == 0});
    }
}

static void read_problems(struct pool *pool, struct agent_status *status)
{
    static const char *const names[] = {STATUS "config.severity", STATUS "config.problem"};
    const sample_list *columns = client_fetch(pool, names, COUNT_OF(names));

    for (size_t i = 0; i < MIN(columns[0].count, columns[1].count); i++)
        list_add(pool, &status->problems, {columns[0].at[i].text, columns[1].at[i].text});
}

static void read_lacks(struct pool *pool, struct agent_status *status)
{
    text_list dead = {0};

    list_each (event, &status->events)
        if (strcmp(event->state, "dead") == 0)
            list_add(pool, &dead, event->name);
    status->lacks = lacks_lines(pool, client_text(pool, STATUS "lacks") ?: "", &dead);
}

static size_t events_in(const struct agent_status *status, const char *state)
{
    size_t count = 0;

    list_each (event, &status->events)
        count += strcmp(event_status_state(event), state) == 0;
    return count;
}

static void count_states(struct pool *pool, struct agent_status *status)
{
    static const char *const states[] = {"counting", "multiplexed", "opening", "paused",
                                         "skipped",  "offline",     "dead",    "shed",
                                         "starved",  "failing",     "refused"};

    for (size_t i = 0; i < COUNT_OF(states); i++)
        if (events_in(status, states[i]))
            list_add(pool, &status->states, {states[i], events_in(status, states[i])});
}

static void add_concern(struct pool *pool, struct agent_status *status, uint64_t count,
                        const char *noun, const char *rest)
{
    if (count)
        list_add(pool, &status->concerns,
                 pool_printf(pool, "%s %s", text_count(pool, count, noun), rest));
}

static void find_concerns(struct pool *pool, struct agent_status *status)
{
    if (status->is_paused)
        list_add(pool, &status->concerns, "paused by perfalloc");
    else if (!events_in(status, "counting") && !events_in(status, "multiplexed") &&
             !events_in(status, "opening"))
        list_add(pool, &status->concerns, "nothing is counting");
    add_concern(pool, status, status->errors, "error", "in the config");
    add_concern(pool, status, status->warnings, "warning", "about the config");
    add_concern(pool, status, events_in(status, "starved"), "event", "starved");
    add_concern(pool, status, events_in(status, "failing"), "event", "failing");
    add_concern(pool, status, events_in(status, "shed"), "event", "shed");
    add_concern(pool, status, status->cgroups.omitted, "cgroup", "left out");
}

static double attribution_seconds(struct pool *pool)
{
    uint64_t time = client_number(pool, STATUS "attribution.time");

    return time ? (double)time / SECOND : NAN;
}

void agent_status_measure(struct pool *pool, struct agent_status *status)
{
    struct idset cpus = {0};
    uint64_t began;
    double earlier;

    if (isnan(status->attribution.seconds))
        return;
    idset_parse(pool, client_text(pool, STATUS "online_cpus") ?: "", &cpus);
    began = clock_now();
    earlier = attribution_seconds(pool);
    clock_sleep_until(began + MEASURING_NS);
    status->attribution.seconds = attribution_seconds(pool);
    if (status->attribution.seconds >= earlier && idset_size(&cpus))
        status->attribution.overhead = (status->attribution.seconds - earlier) * SECOND /
                                       (double)((clock_now() - began) * idset_size(&cpus));
}

static struct agent_status read_status(struct pool *pool)
{
    const char *holders = client_text(pool, STATUS "pause.holders") ?: "";
    struct agent_status status = {
        .version = client_text(pool, ROOT ".version") ?: "?",
        .config_file = client_text(pool, STATUS "config.file") ?: "?",
        .section = client_text(pool, STATUS "config.section") ?: "",
        .active = client_number(pool, ROOT ".active"),
        .errors = client_number(pool, STATUS "config.errors"),
        .warnings = client_number(pool, STATUS "config.warnings"),
        .descriptors = {client_number(pool, STATUS "descriptors.open"),
                        client_number(pool, STATUS "descriptors.needed"),
                        client_number(pool, STATUS "descriptors.limit")},
        .cgroups = {.are_wanted = client_number(pool, STATUS "cgroups.sections"),
                    .counted = client_number(pool, STATUS "cgroups.counted"),
                    .omitted = client_number(pool, STATUS "cgroups.omitted"),
                    .finished = client_number(pool, STATUS "cgroups.finished"),
                    .dropped = client_number(pool, STATUS "cgroups.dropped"),
                    .method = client_text(pool, STATUS "cgroups.method") ?: "?",
                    .reason = client_text(pool, STATUS "cgroups.reason") ?: "?"},
        .attribution = {attribution_seconds(pool), NAN,
                        client_text(pool, STATUS "attribution.shed")},
        .is_paused = client_number(pool, STATUS "paused"),
        .pause_seconds = client_number(pool, STATUS "pause.duration"),
    };

    for (char *rest = pool_copy(pool, holders); rest && *rest;)
        list_add(pool, &status.holders, strsep(&rest, "\n"));
    if (status.attribution.shed && !*status.attribution.shed)
        status.attribution.shed = NULL;
    read_events(pool, &status);
    read_problems(pool, &status);
    read_lacks(pool, &status);
    count_states(pool, &status);
    find_concerns(pool, &status);
    return status;
}

/* What could not be fetched would pass for zeros, and for a config without errors. */
struct agent_status agent_status_read(struct pool *pool)
{
    struct agent_status status;
    int error;

    client_take_error();
    status = read_status(pool);
    error = client_take_error();
    if (error)
        errx(EXIT_FAILURE, "the agent stopped answering (%s); try again", pmErrStr(error));
    return status;
}
