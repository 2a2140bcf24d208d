/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/json.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

/* Line breaks and the like stay, as JSON has escapes for them. */
static json_object *new_text(const char *text)
{
    struct pool scratch = {0};
    char *copy = pool_copy(&scratch, text);
    json_object *string;

    for (char *next = copy; *next; next += text_character_size(next))
        if (!text_character_size(next))
            *next = '?';
    string = json_object_new_string(copy);
    pool_free(&scratch);
    return string;
}

void json_put_text(json_object *object, const char *key, const char *text)
{
    json_object_object_add(object, key, text ? new_text(text) : NULL);
}

void json_put_texts(json_object *object, const char *key, const text_list *texts)
{
    json_object *array = json_put_array(object, key);

    list_each (text, texts)
        json_object_array_add(array, new_text(*text));
}

void json_put_count(json_object *object, const char *key, uint64_t count)
{
    json_object_object_add(object, key, json_object_new_int64((int64_t)count));
}

void json_put_real(json_object *object, const char *key, double real)
{
    json_object_object_add(object, key, isnan(real) ? NULL : json_object_new_double(real));
}

void json_put_flag(json_object *object, const char *key, bool flag)
{
    json_object_object_add(object, key, json_object_new_boolean(flag));
}

json_object *json_put_object(json_object *object, const char *key)
{
    json_object *value = json_object_new_object();

    json_object_object_add(object, key, value);
    return value;
}

json_object *json_put_array(json_object *object, const char *key)
{
    json_object *value = json_object_new_array();

    json_object_object_add(object, key, value);
    return value;
}

json_object *json_append_object(json_object *array)
{
    json_object *value = json_object_new_object();

    json_object_array_add(array, value);
    return value;
}

void json_append_problem(json_object *array, const char *severity, const char *text)
{
    json_object *problem = json_append_object(array);

    json_put_text(problem, "severity", severity);
    json_put_text(problem, "text", text);
}

void json_print(json_object *root)
{
    puts(json_object_to_json_string_ext(root, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED |
                                                  JSON_C_TO_STRING_NOSLASHESCAPE));
    json_object_put(root);
}
