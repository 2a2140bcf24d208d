/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `topdown --json` */
#include <math.h>

#include "tools/pcp-perfevent/json.h"
#include "tools/pcp-perfevent/topdown_print.h"

static void put_node(json_object *object, const struct node *node)
{
    json_put_text(object, "name", node->name);
    json_put_count(object, "level", (uint64_t)node->level);
    json_put_text(object, "parent", node->parent ? node->parent->name : node->parent_name);
    json_put_real(object, "value", node_shown_value(node));
    json_put_text(object, "unit", node_is_percentage(node) ? "%" : node->units);
    json_put_real(object, "duty_cycle", node->dutycycle);
    if (isnan(node->is_over))
        json_put_text(object, "over_threshold", NULL);
    else
        json_put_flag(object, "over_threshold", node->is_over != 0);
    json_put_flag(object, "mismeasured", node_is_mismeasured(node));
    json_put_text(object, "remark", node->remark);
}

static void put_subject(json_object *object, const struct subject *subject)
{
    json_put_text(object, "title", subject->title);
    json_put_text(object, "cpus", subject->cpus);
    json_put_text(object, "core_type", subject->core_type);
    json_put_text(object, "cgroup", subject->cgroup);
    if (subject->pid)
        json_put_count(object, "pid", (uint64_t)subject->pid);
    else
        json_put_text(object, "pid", NULL);
}

static void put_view(struct pool *pool, json_object *object, const struct view *view)
{
    static const char *const verdicts[] = {[VERDICT_NONE] = "none",
                                           [VERDICT_MISMEASURED] = "mismeasured",
                                           [VERDICT_BOTTLENECK] = "bottleneck",
                                           [VERDICT_LARGEST_LOSS] = "largest_loss",
                                           [VERDICT_RETIRING] = "retiring"};
    node_list path = view_path(pool, view);
    text_list names = {0};
    json_object *nodes;

    put_subject(object, &view->subject);
    json_put_real(object, "seconds", view->seconds > 0 ? view->seconds : NAN);
    json_put_text(object, "method", period_method_name(view->method));
    nodes = json_put_array(object, "nodes");
    list_each (node, &view->nodes)
        put_node(json_append_object(nodes), *node);
    json_put_texts(object, "not_counted", &view->left_out);
    list_each (node, &path)
        list_add(pool, &names, (*node)->name);
    json_put_text(object, "verdict", verdicts[view->verdict]);
    json_put_texts(object, "path", &names);
    json_put_text(object, "description", view->bottleneck ? view->bottleneck->description : NULL);
    json_put_text(object, "record", view->record);
}

void measurement_print_json(const struct measurement *measurement)
{
    json_object *root = json_object_new_object(), *trees;
    struct pool pool = {0};

    json_put_text(root, "host", measurement->host);
    json_put_real(root, "start", measurement->start ? (double)measurement->start / 1e9 : NAN);
    json_put_real(root, "end", (double)measurement->end / 1e9);
    trees = json_put_array(root, "trees");
    list_each (view, &measurement->views)
        put_view(&pool, json_append_object(trees), view);
    json_put_texts(root, "notes", &measurement->notes);
    json_print(root);
    pool_free(&pool);
}
