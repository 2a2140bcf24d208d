/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `status --json` prints. */
#include <math.h>

#include "tools/pcp-perfevent/json.h"
#include "tools/pcp-perfevent/logging.h"
#include "tools/pcp-perfevent/status_print.h"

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

void status_print_json(struct pool *pool, const struct agent_status *status)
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
