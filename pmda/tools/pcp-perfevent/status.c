/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `status` and `reload`: what the running agent is doing. */
#include <err.h>
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "common/clock.h"
#include "common/text.h"
#include "metrics/builtin.h"
#include "tools/pcp-perfevent/agent_status.h"
#include "tools/pcp-perfevent/client.h"
#include "tools/pcp-perfevent/json.h"
#include "tools/pcp-perfevent/lacks.h"
#include "tools/pcp-perfevent/logging.h"

#define RETRY_NS (100 * MILLISECOND)

enum {
    NAMES_SHOWN = 4,
    REASONS_SHOWN = 3, /* for each state */
    PROBLEMS_SHOWN = 3 /* of each severity, for each line of the config */
};

/* Events that are in the same state for the same reason. */
struct fold {
    const char *state, *reason;
    text_list names;
    double lowest_duty_cycle, highest_duty_cycle; /* that is expected, or NAN */
};

struct folds {
    struct pool *pool;
    LIST(struct fold *) list;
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

static struct fold *fold_for(struct folds *folds, const char *state, const char *reason)
{
    static const char others[] = "for other reasons, which -v gives";
    const char *key = pool_printf(folds->pool, "%s\n%s", state, reason);
    struct fold *fold = table_get_text(&folds->by_key, key);

    if (fold)
        return fold;
    if (reason != others && count_key(folds->pool, &folds->reasons_by_state, state) > REASONS_SHOWN)
        return fold_for(folds, state, others);
    fold = pool_new(folds->pool, struct fold);
    *fold = (struct fold){state, reason, .lowest_duty_cycle = NAN, .highest_duty_cycle = NAN};
    list_add(folds->pool, &folds->list, fold);
    table_put_text(folds->pool, &folds->by_key, key, fold);
    return fold;
}

static const char *heading_of(struct pool *pool, const struct fold *fold)
{
    const char *lowest, *highest;

    if (strcmp(fold->state, "multiplexed") != 0 || isnan(fold->lowest_duty_cycle))
        return fold->state;
    lowest = format_percentage(pool, fold->lowest_duty_cycle);
    highest = format_percentage(pool, fold->highest_duty_cycle);
    if (strcmp(lowest, highest) == 0)
        return pool_printf(pool, "multiplexed, with an expected duty cycle of %s", lowest);
    return pool_printf(pool, "multiplexed, with expected duty cycles of %s to %s", lowest, highest);
}

static void print_folded_events(struct pool *pool, const struct agent_status *status)
{
    struct folds folds = {.pool = pool};

    list_each (event, &status->events) {
        struct fold *fold = fold_for(&folds, state_to_show(event), reason_to_show(status, event));

        list_add(pool, &fold->names, event->name);
        fold->lowest_duty_cycle = fmin(fold->lowest_duty_cycle, event->duty_cycle);
        fold->highest_duty_cycle = fmax(fold->highest_duty_cycle, event->duty_cycle);
    }
    list_each (fold, &folds.list) {
        printf("%s%zu %s: %s\n", fold == folds.list.at ? "\n" : "", (*fold)->names.count,
               heading_of(pool, *fold), text_join(pool, &(*fold)->names, ", ", NAMES_SHOWN));
        if (*(*fold)->reason)
            printf("    %s\n", (*fold)->reason);
    }
}

static void print_problems(const struct agent_status *status)
{
    list_each (problem, &status->problems)
        printf("%s: %s\n", problem->severity, problem->text);
}

/* One line, such as `all` under [metrics], can have hundreds. A text begins with "FILE:LINE: ". */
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

        if (has_skipped && strstr(text, ": " OPTIONAL_PREFIX))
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

static void print_text(struct pool *pool, const struct agent_status *status, bool verbose)
{
    print_summary(pool, status);
    print_agent(pool, status);
    print_attribution(status);
    print_logging(pool);
    if (verbose)
        print_each_event(status);
    else
        print_folded_events(pool, status);
    printf("\n%s\n", problem_totals(pool, status->errors, status->warnings));
    if (verbose)
        print_problems(status);
    else
        print_first_problems(pool, status);
}

static void put_cgroups(json_object *root, const struct agent_status *status)
{
    json_object *cgroups;

    if (!status->cgroups.are_wanted) {
        json_put_text(root, "cgroups", NULL);
        return;
    }
    cgroups = json_put_object(root, "cgroups");
    json_put_text(cgroups, "method", status->cgroups.method);
    json_put_text(cgroups, "reason", status->cgroups.reason);
    json_put_count(cgroups, "counted", status->cgroups.counted);
    json_put_count(cgroups, "omitted", status->cgroups.omitted);
    json_put_count(cgroups, "finished", status->cgroups.finished);
    json_put_count(cgroups, "dropped", status->cgroups.dropped);
}

static void put_attribution(json_object *root, const struct agent_status *status)
{
    json_object *attribution;

    if (isnan(status->attribution.seconds)) {
        json_put_text(root, "attribution", NULL);
        return;
    }
    attribution = json_put_object(root, "attribution");
    json_put_real(attribution, "overhead", status->attribution.overhead);
    json_put_real(attribution, "seconds", status->attribution.seconds);
    json_put_text(attribution, "shed", status->attribution.shed);
}

static void put_logging(struct pool *pool, json_object *root)
{
    static const char *const states[] = {
        [LOGGING_YES] = "yes", [LOGGING_NO] = "no", [LOGGING_UNKNOWN] = "unknown"};
    struct logging logging = logging_find(pool);
    json_object *object = json_put_object(root, "logged");

    json_put_text(object, "state", states[logging.state]);
    json_put_texts(object, "archives", &logging.archives);
    json_put_text(object, "reason", logging.reason);
}

static void put_events(json_object *root, const struct agent_status *status)
{
    json_object *events = json_put_array(root, "events");

    list_each (event, &status->events) {
        json_object *object = json_append_object(events);

        json_put_text(object, "name", event->name);
        json_put_text(object, "state", event_status_state(event));
        json_put_text(object, "reason", *event->reason ? event->reason : NULL);
        json_put_real(object, "expected_duty_cycle", event->duty_cycle);
    }
}

static void print_json(struct pool *pool, const struct agent_status *status)
{
    json_object *root = json_object_new_object(), *part;

    json_put_flag(root, "ok", !status->concerns.count);
    json_put_texts(root, "concerns", &status->concerns);
    json_put_texts(root, "lacks", &status->lacks);
    json_put_text(root, "version", status->version);
    json_put_text(root, "config", status->config_file);
    json_put_text(root, "section", *status->section ? status->section : NULL);
    json_put_count(root, "active", status->active);
    json_put_flag(root, "paused", status->is_paused);
    json_put_count(root, "pause_seconds", status->pause_seconds);
    json_put_texts(root, "holders", &status->holders);
    part = json_put_object(root, "descriptors");
    json_put_count(part, "open", status->descriptors.open);
    json_put_count(part, "needed", status->descriptors.needed);
    json_put_count(part, "limit", status->descriptors.limit);
    put_cgroups(root, status);
    put_attribution(root, status);
    put_logging(pool, root);
    put_events(root, status);
    json_put_count(root, "errors", status->errors);
    json_put_count(root, "warnings", status->warnings);
    part = json_put_array(root, "problems");
    list_each (problem, &status->problems)
        json_append_problem(part, problem->severity, problem->text);
    json_print(root);
}

int command_status(struct invocation *invocation)
{
    int context = client_require_agent(invocation);
    struct agent_status status = agent_status_read(&invocation->pool);

    agent_status_measure(&invocation->pool, &status);
    if (invocation->json)
        print_json(&invocation->pool, &status);
    else
        print_text(&invocation->pool, &status, invocation->verbose);
    pmDestroyContext(context);
    return EXIT_SUCCESS;
}

/* A slow reload is answered with PM_ERR_AGAIN, and a store of 0 gets its result once it is over. */
static int reload_and_wait(void)
{
    int error = client_store(RELOAD_METRIC, 1);

    if (error == PM_ERR_AGAIN)
        warnx("the reload is slow, and clients get no values until it is done; waiting");
    while (error == PM_ERR_AGAIN) {
        clock_sleep_until(clock_now() + RETRY_NS);
        error = client_store(RELOAD_METRIC, 0);
    }
    return error;
}

int command_reload(struct invocation *invocation)
{
    struct pool *pool = &invocation->pool;
    int context = client_require_agent(invocation);
    uint64_t reloads = client_number(pool, STATUS "reloads");
    int error = reload_and_wait();
    struct agent_status status;

    if (error == PM_ERR_PERMISSION)
        errx(EXIT_FAILURE, "only root may reload, and only on the agent's own machine");
    if (!client_text(pool, STATUS "reloads"))
        errx(EXIT_FAILURE, "the agent no longer answers, and if pmcd has dropped it, its totals "
                           "are lost; see pmcd.log, and restart pmcd");
    if (client_number(pool, STATUS "reloads") <= reloads)
        errx(EXIT_FAILURE, "pmcd lost the agent during the reload and has started it again, so the "
                           "totals begin again from zero; see pmcd.log");
    status = agent_status_read(pool);
    print_problems(&status);
    if (error < 0)
        errx(EXIT_FAILURE, "the reload failed (%s), and counting goes on as before",
             pmErrStr(error));
    printf("Reloaded %s: %s\n", status.config_file,
           problem_totals(pool, status.errors, status.warnings));
    pmDestroyContext(context);
    return EXIT_SUCCESS;
}
