/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What `check --json` prints. */
#include <math.h>

#include "collector/cost.h"
#include "tools/pcp-perfevent/check_print.h"
#include "tools/pcp-perfevent/json.h"

static void put_metrics(json_object *root, const struct catalog *catalog)
{
    json_object *metrics = json_put_array(root, "metrics");

    list_each (metric, &catalog->metrics) {
        json_object *object;

        if (!check_lists_metric(metric))
            continue;
        object = json_append_object(metrics);
        json_put_text(object, "name", metric->name);
        json_put_count(object, "values", metric->series->values.count);
    }
}

static void put_costs(json_object *root, struct pool *pool, const struct collector *collector)
{
    bool is_dry_run = collector_status(collector).mode == COLLECTOR_DRY_RUN;
    line_cost_list costs = cost_by_line(collector, pool);
    json_object *array = json_put_array(root, "costs");

    list_each (each, &costs) {
        const struct line_cost *cost = *each;
        bool is_known = cost->formulas && (!is_dry_run || !cost->uses_counters);
        json_object *object = json_append_object(array);

        json_put_count(object, "line", (uint64_t)cost->origin.line);
        json_put_count(object, "formulas", cost->formulas);
        json_put_count(object, "events", cost->events);
        json_put_count(object, "groups", cost->groups);
        json_put_real(object, "expected_duty_cycle", is_known ? cost->duty_cycle : NAN);
    }
}

static void put_cgroups(json_object *root, struct pool *pool, const struct collector *collector)
{
    const struct collector_status status = collector_status(collector);
    text_list attributed = inspect_attributed(collector, pool);
    json_object *cgroups;

    if (!status.cgroup_sections) {
        json_put_text(root, "cgroups", NULL);
        return;
    }
    cgroups = json_put_object(root, "cgroups");
    json_put_text(cgroups, "method", collector_cgroup_method(collector));
    json_put_text(cgroups, "reason", collector_cgroup_method_reason(collector));
    json_put_count(cgroups, "counted", status.cgroups_counted);
    json_put_count(cgroups, "omitted", status.cgroups_omitted);
    json_put_texts(cgroups, "attributed", &attributed);
}

static void put_groups(json_object *root, struct pool *pool, const struct collector *collector)
{
    const struct collector_status status = collector_status(collector);
    layout_summary_list layouts = inspect_layouts(collector, pool);
    json_object *groups = json_put_array(root, "groups");

    list_each (each, &layouts) {
        const struct layout_summary *layout = *each;
        json_object *group;

        if (!layout->names.count)
            continue;
        group = json_append_object(groups);
        json_put_text(group, "pmu", layout->pmu);
        json_put_text(group, "cpus", cpu_map_format(pool, &layout->cpus));
        json_put_texts(group, "cgroups", &layout->cgroups);
        json_put_texts(group, "events", &layout->names);
        json_put_real(group, "expected_duty_cycle",
                      check_knows_duty_cycle(&status, layout) ? layout->duty_cycle : NAN);
    }
}

void check_print_json(struct invocation *invocation, const struct collector *collector,
                      const struct catalog *catalog)
{
    struct pool *pool = &invocation->pool;
    const struct collector_status status = collector_status(collector);
    const struct event_set *events = collector_events(collector);
    const struct problems *problems = &catalog->problems;
    const text_list lacks = check_lacks(pool, collector);
    json_object *root = json_object_new_object(), *part;

    json_put_flag(root, "ok", !problems->count[SEVERITY_ERROR]);
    json_put_flag(root, "verified", status.mode == COLLECTOR_COUNTING);
    json_put_texts(root, "lacks", &lacks);
    json_put_text(root, "config", status.config_path);
    json_put_text(root, "section", events->section ? events->section->header : NULL);
    put_metrics(root, catalog);
    if (invocation->verbose) {
        text_list encodings = check_encodings(pool, events);

        json_put_texts(root, "encodings", &encodings);
    }
    put_costs(root, pool, collector);
    put_cgroups(root, pool, collector);
    put_groups(root, pool, collector);
    part = json_put_object(root, "descriptors");
    json_put_count(part, "planned", status.descriptors_planned);
    json_put_count(part, "needed", status.descriptors_needed);
    json_put_count(part, "limit", status.descriptor_limit);
    json_put_count(root, "errors", problems->count[SEVERITY_ERROR]);
    json_put_count(root, "warnings", problems->count[SEVERITY_WARNING]);
    part = json_put_array(root, "problems");
    list_each (problem, &problems->list)
        json_append_problem(part, severity_name(problem->severity), problem->text);
    json_print(root);
}
