/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/top_json.h"

#include <math.h>

#include "tools/pcp-perfevent/json.h"

static void put_id(json_object *object, const char *key, int64_t id, int64_t none)
{
    if (id == none)
        json_put_text(object, key, NULL);
    else
        json_put_count(object, key, (uint64_t)id);
}

static void put_values(json_object *object, const column_list *columns, const struct row *row)
{
    for (size_t i = 0; i < columns->count; i++)
        json_put_real(object, columns->at[i].heading, row->values[i]);
}

static void put_row(json_object *object, const column_list *columns, const struct row *row)
{
    json_put_text(object, "name", row->name);
    json_put_text(object, "cgroup", row->path);
    put_id(object, "pid", row->pid, 0);
    put_id(object, "tid", row->tid, 0);
    put_id(object, "uid", row->uid, NO_UID);
    json_put_flag(object, "partial", row->is_partial);
    json_put_flag(object, "ended", row->has_ended);
    put_values(json_put_object(object, "values"), columns, row);
}

static void put_sum(json_object *root, const char *key, const struct ranking *ranking, size_t index)
{
    if (ranking->sums.count)
        put_values(json_put_object(root, key), &ranking->listing->columns,
                   &ranking->sums.at[index]);
    else
        json_put_text(root, key, NULL);
}

void ranking_print_json(const struct ranking *ranking, size_t rows)
{
    const struct listing *listing = ranking->listing;
    const struct sampler *sampler = &listing->sampler;
    json_object *root = json_object_new_object(), *array;

    json_put_text(root, "host", sampler->host);
    json_put_real(root, "start", sampler->earlier_time ? (double)sampler->earlier_time / 1e9 : NAN);
    json_put_real(root, "end", (double)sampler->time / 1e9);
    json_put_real(root, "seconds", sampler_seconds(sampler));
    array = json_put_array(root, "columns");
    list_each (column, &listing->columns) {
        json_object *object = json_append_object(array);

        json_put_text(object, "name", column->heading);
        json_put_text(object, "metric", column->metric);
        json_put_text(object, "unit", column->unit);
    }
    array = json_put_array(root, "rows");
    for (size_t i = 0; i < rows; i++)
        put_row(json_append_object(array), &listing->columns, &ranking->rows.at[i]);
    put_sum(root, "rest", ranking, 0);
    put_sum(root, "machine", ranking, 1);
    json_put_texts(root, "notes", &ranking->notes);
    json_print(root);
}
