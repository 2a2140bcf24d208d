/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `status` prints for people. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/lacks.h"
#include "tools/pcp-perfevent/logging.h"
#include "tools/pcp-perfevent/status_print.h"

enum {
    NAMES_SHOWN = 4,
    REASONS_SHOWN = 3, /* for each state */
    PROBLEMS_SHOWN = 3 /* of each severity, for each line of the config */
};

/* Events that are in the same state for the same reason. */
struct bucket {
    const char *state, *reason;
    text_list names;
    double lowest_duty_cycle, highest_duty_cycle; /* that is expected, or NAN */
};

struct buckets {
    struct pool *pool;
    LIST(struct bucket *) list;
    struct table by_key; /* a state and a reason */
    struct table reasons_by_state;
};

static const char *verdict_of(struct pool *pool, const struct agent_status *status)
{
    if (status->concerns.count)
        return text_join(pool, &status->concerns, ", ", SIZE_MAX);
    return status->lacks.count ? "counting what this machine can" : "all is well";
}

static void print_summary(struct pool *pool, const struct agent_status *status)
{
    text_list states = {0};

    list_each (state, &status->states)
        list_add(pool, &states, pool_printf(pool, "%zu %s", state->events, state->state));
    lacks_print(&status->lacks);
    printf("Status:      %s\n", verdict_of(pool, status));
    printf("Events:      %s\n", states.count ? text_join(pool, &states, ", ", SIZE_MAX) : "none");
    list_each (holder, &status->holders)
        printf("Held by:     %s\n", *holder);
}

static void print_agent(struct pool *pool, const struct agent_status *status)
{
    printf("Agent:       perfevent %s%s\n", status->version,
           status->is_paused ? ", paused by perfalloc" : "");
    printf("Config:      %s%s\n", status->config_file,
           *status->section ? pool_printf(pool, ", section [%s]", status->section) : "");
    printf("Counters:    %" PRIu64 " active\n", status->active);
    printf("Descriptors: %" PRIu64 " open, %" PRIu64 " needed, limit %" PRIu64 "\n",
           status->descriptors.open, status->descriptors.needed, status->descriptors.limit);
    if (!status->cgroups.are_wanted)
        return;
    printf("Cgroups:     %" PRIu64 " counted, %" PRIu64 " left out, %" PRIu64
           " finished%s; method %s, as %s\n",
           status->cgroups.counted, status->cgroups.omitted, status->cgroups.finished,
           status->cgroups.dropped
               ? pool_printf(pool, ", %" PRIu64 " dropped", status->cgroups.dropped)
               : "",
           status->cgroups.method, status->cgroups.reason);
}

static void print_attribution(const struct agent_status *status)
{
    if (!isnan(status->attribution.overhead))
        printf("Attribution: %.3f%% of the machine's CPU time now, %.3f s in all\n",
               100 * status->attribution.overhead, status->attribution.seconds);
    if (status->attribution.shed)
        printf("Shed:        %s\n", status->attribution.shed);
}

static void print_logging(struct pool *pool)
{
    struct logging logging = logging_find(pool);

    if (logging.state == LOGGING_YES)
        printf("Logged:      in %s\n", text_join(pool, &logging.archives, ", ", NAMES_SHOWN));
    else
        printf("Logged:      %s, as %s\n", logging.state == LOGGING_NO ? "no" : "not known",
               logging.reason);
}

static void print_each_event(const struct agent_status *status)
{
    int width = 0;

    list_each (event, &status->events)
        width = MAX(width, (int)strlen(event->name));
    list_each (event, &status->events)
        printf("%s%-*s  %s%s%s\n", event == status->events.at ? "\n" : "", width, event->name,
               event->state, *event->reason ? ": " : "", event->reason);
}

/* A refusal is also among the problems, which give its line too. */
static const char *reason_to_show(const struct agent_status *status,
                                  const struct event_status *event)
{
    if (event->is_skipped)
        return "optional, and not available here; -v says why";
    if (strcmp(event->state, "refused") == 0)
        list_each (problem, &status->problems)
            if (strstr(problem->text, event->reason))
                return "the problems below say why";
    return event->reason;
}

static const char *state_to_show(const struct event_status *event)
{
    /* An event that is planned to count all the time can lose turns to another perf user. */
    if (strcmp(event->state, "multiplexed") == 0 && event->duty_cycle >= 1)
        return "multiplexed with another program's events";
    return event_status_state(event);
}

/* Returns how often the key has been counted, this time included. */
static size_t count_key(struct pool *pool, struct table *counts, const char *key)
{
    size_t *count = table_get_text(counts, key);

    if (!count) {
        count = pool_new(pool, size_t);
        table_put_text(pool, counts, key, count);
    }
    return ++*count;
}

static struct bucket *bucket_for(struct buckets *buckets, const char *state, const char *reason)
{
    static const char others[] = "for other reasons, which -v gives";
    const char *key = pool_printf(buckets->pool, "%s\n%s", state, reason);
    struct bucket *bucket = table_get_text(&buckets->by_key, key);

    if (bucket)
        return bucket;
    if (reason != others &&
        count_key(buckets->pool, &buckets->reasons_by_state, state) > REASONS_SHOWN)
        return bucket_for(buckets, state, others);
    bucket = pool_new(buckets->pool, struct bucket);
    *bucket = (struct bucket){state, reason, .lowest_duty_cycle = NAN, .highest_duty_cycle = NAN};
    list_add(buckets->pool, &buckets->list, bucket);
    table_put_text(buckets->pool, &buckets->by_key, key, bucket);
    return bucket;
}

static const char *heading_of(struct pool *pool, const struct bucket *bucket)
{
    const char *lowest, *highest;

    if (strcmp(bucket->state, "multiplexed") != 0 || isnan(bucket->lowest_duty_cycle))
        return bucket->state;
    lowest = format_percentage(pool, bucket->lowest_duty_cycle);
    highest = format_percentage(pool, bucket->highest_duty_cycle);
    if (strcmp(lowest, highest) == 0)
        return pool_printf(pool, "multiplexed, with an expected duty cycle of %s", lowest);
    return pool_printf(pool, "multiplexed, with expected duty cycles of %s to %s", lowest, highest);
}

static void print_events_by_reason(struct pool *pool, const struct agent_status *status)
{
    struct buckets buckets = {.pool = pool};

    list_each (event, &status->events) {
        struct bucket *bucket =
            bucket_for(&buckets, state_to_show(event), reason_to_show(status, event));

        list_add(pool, &bucket->names, event->name);
        bucket->lowest_duty_cycle = fmin(bucket->lowest_duty_cycle, event->duty_cycle);
        bucket->highest_duty_cycle = fmax(bucket->highest_duty_cycle, event->duty_cycle);
    }
    list_each (bucket, &buckets.list) {
        printf("%s%zu %s: %s\n", bucket == buckets.list.at ? "\n" : "", (*bucket)->names.count,
               heading_of(pool, *bucket), text_join(pool, &(*bucket)->names, ", ", NAMES_SHOWN));
        if (*(*bucket)->reason)
            printf("    %s\n", (*bucket)->reason);
    }
}

static bool is_about_skipped_line(const char *problem)
{
    return strstr(problem, ": " OPTIONAL_PREFIX);
}

size_t status_print_problems(const struct agent_status *status, bool with_skipped)
{
    size_t left_out = 0;

    list_each (problem, &status->problems)
        if (with_skipped || !is_about_skipped_line(problem->text))
            printf("%s: %s\n", problem->severity, problem->text);
        else
            left_out++;
    return left_out;
}

/* A line such as `all` can have hundreds of problems. Each begins with "FILE:LINE: ". */
static void print_first_problems(struct pool *pool, const struct agent_status *status)
{
    struct table counts = {0};
    text_list crowded = {0};
    bool has_skipped = false;

    list_each (event, &status->events)
        has_skipped |= event->is_skipped;
    list_each (problem, &status->problems) {
        const char *text = problem->text, *end = strstr(text, ": ") ?: text;
        const char *key = pool_printf(pool, "%s: %.*s", problem->severity, (int)(end - text), text);
        size_t count;

        if (has_skipped && is_about_skipped_line(text))
            continue;
        count = count_key(pool, &counts, key);
        if (count <= PROBLEMS_SHOWN)
            printf("%s: %s\n", problem->severity, text);
        else if (count == PROBLEMS_SHOWN + 1)
            list_add(pool, &crowded, key);
    }
    list_each (key, &crowded)
        printf("%s: and %zu more, which -v gives\n", *key,
               *(size_t *)table_get_text(&counts, *key) - PROBLEMS_SHOWN);
}

void status_print_text(struct pool *pool, const struct agent_status *status, bool verbose)
{
    print_summary(pool, status);
    print_agent(pool, status);
    print_attribution(status);
    print_logging(pool);
    if (verbose)
        print_each_event(status);
    else
        print_events_by_reason(pool, status);
    printf("\n%s\n", problem_totals(pool, status->errors, status->warnings));
    if (verbose)
        status_print_problems(status, true);
    else
        print_first_problems(pool, status);
}
