/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds the output of --json. */
#pragma once

#include <json-c/json.h>

#include "common/problem.h"

/* NULL gives null. Paths and config lines need not be UTF-8, which JSON must be. */
void json_put_text(json_object *object, const char *key, const char *text);
void json_put_texts(json_object *object, const char *key, const text_list *texts);
void json_put_count(json_object *object, const char *key, uint64_t count);
/* NAN gives null. */
void json_put_real(json_object *object, const char *key, double real);
void json_put_flag(json_object *object, const char *key, bool flag);
/* These return the new, empty value. */
json_object *json_put_object(json_object *object, const char *key);
json_object *json_put_array(json_object *object, const char *key);
json_object *json_append_object(json_object *array);
void json_append_problem(json_object *array, const char *severity, const char *text);
/* Also frees it. */
void json_print(json_object *root);
