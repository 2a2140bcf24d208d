/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/definition.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/spelling.h"
#include "common/text.h"

enum {
    UNIT_SIZE_MAX = 60,
    GROUPS_SIZE_MAX = 1000
};

bool definition_set_unit(struct definition *definition, const char *scale_unit)
{
    char *unit = (char *)scale_unit;

    /* strtod() would also read the start of "nanoseconds" or "infos" as a number. */
    definition->scale = isalpha((unsigned char)*scale_unit) ? 1 : strtod(scale_unit, &unit);
    if (unit == scale_unit)
        definition->scale = 1;
    unit += strspn(unit, BLANKS);
    definition->unit = *unit ? unit : NULL;
    return isnormal(definition->scale) && definition->scale > 0 && strlen(unit) <= UNIT_SIZE_MAX;
}

const struct definition *definitions_find(const struct definitions *definitions, const char *name)
{
    struct pool scratch = {0};
    const struct definition *found =
        table_get_text(&definitions->by_name, text_fold(&scratch, name));

    pool_free(&scratch);
    return found;
}

static const char *check_name(struct pool *pool, const struct definitions *definitions,
                              const char *name)
{
    static const char *const reserved[] = {"total", "active", "optional", "duration_time",
                                           "nan",   "if",     "else"};

    if (!text_is_identifier(name) || strlen(name) > DEFINITION_NAME_MAX)
        return pool_printf(pool,
                           "this cannot name a formula; use a letter and then letters, digits and "
                           "'_', up to %d in all",
                           DEFINITION_NAME_MAX);
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        if (text_alike(name, reserved[i]))
            return "this word has another meaning here; choose another name";
    if (definitions->list.count == DEFINITIONS_MAX)
        return pool_printf(pool, "there are more than %d formulas; remove some", DEFINITIONS_MAX);
    return NULL;
}

/* Which of two is meant cannot be known, so neither is served. */
static const char *set_expr(struct pool *pool, struct written_expr *written, struct origin origin,
                            const char *text)
{
    const char *error = NULL;

    if (written->text && strcmp(written->text, text) != 0) {
        written->expr = NULL;
        return pool_printf(pool, "line %d defines it too; remove one of the two",
                           written->origin.line);
    }
    if (!written->text)
        *written = (struct written_expr){origin, text, expr_parse(pool, text, &error)};
    return error;
}

static const char *set_attribute(struct pool *pool, struct definition *definition,
                                 const char *attribute, char *value)
{
    struct spelling spelling = spelling_start(attribute);
    text_list known = text_split(pool, "about group threshold unit", " ");

    if (text_alike(attribute, "about")) {
        definition->about = *value ? text_sanitize(value) : NULL;
    } else if (text_alike(attribute, "group")) {
        if (strlen(value) > GROUPS_SIZE_MAX)
            return pool_printf(pool, "the list is longer than %d bytes; shorten it",
                               GROUPS_SIZE_MAX);
        definition->groups = text_split(pool, text_sanitize(value), ";," BLANKS);
    } else if (!text_alike(attribute, "unit")) {
        spelling_compare_all(&spelling, &known);
        return pool_printf(pool, "a formula has no such setting; %s",
                           spelling_advice(pool, &spelling,
                                           "use about, group, threshold or unit, and no '.' in "
                                           "the formula's own name"));
    } else if (!definition_set_unit(definition, text_sanitize(value))) {
        return "this is not a unit; write a positive factor, a short unit or both, as in 100%";
    }
    return NULL;
}

static const char *add(struct pool *pool, struct definitions *definitions, struct origin origin,
                       const char *key, char *value)
{
    char *attribute = pool_copy(pool, key);
    const char *name = strsep(&attribute, "."), *folded = text_fold(pool, name), *error;
    struct definition *definition = table_get_text(&definitions->by_name, folded);

    if (!definition || !text_is_identifier(name)) {
        if ((error = check_name(pool, definitions, name)))
            return error;
        definition = pool_new(pool, struct definition);
        *definition = (struct definition){.name = name, .value.origin = origin, .scale = 1};
        table_put_text(pool, &definitions->by_name, folded, definition);
        list_add(pool, &definitions->list, definition);
    }
    if (!attribute) {
        definition->name = definition->value.text ? definition->name : name;
        return set_expr(pool, &definition->value, origin, value);
    }
    if (text_alike(attribute, "threshold"))
        return set_expr(pool, &definition->threshold, origin, value);
    /* It may be a mistyped unit, without which the value would be wrong. */
    error = set_attribute(pool, definition, attribute, value);
    definition->broken |= error != NULL;
    return error;
}

void definitions_add(struct definitions *definitions, struct problems *problems,
                     struct origin origin, const char *key, char *value)
{
    const char *error = add(problems->pool, definitions, origin, key, text_unquote(value));

    if (error)
        problem_add(problems, SEVERITY_ERROR, origin, "%.100s: %s", key, error);
}

/* Drops settings that have no formula, since a table's metric of that name must stay in use. */
void definitions_check(struct definitions *definitions, struct problems *problems)
{
    size_t kept = 0;

    list_each (each, &definitions->list) {
        struct definition *definition = *each;

        definition->broken |= !definition->value.expr;
        if (definition->value.text) {
            definitions->list.at[kept++] = definition;
            continue;
        }
        table_put_text(problems->pool, &definitions->by_name,
                       text_fold(problems->pool, definition->name), NULL);
        problem_add(problems, SEVERITY_ERROR, definition->value.origin,
                    "%s has a setting but no formula in this file; add %s = FORMULA",
                    definition->name, definition->name);
    }
    definitions->list.count = kept;
}
