/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/names.h"

#include <ctype.h>
#include <string.h>

#include "common/text.h"
#include "event/event.h"

char *name_normalise(struct pool *pool, const char *text, bool old_names)
{
    char *name = pool_copy(pool, text);

    for (char *c = name; *c; c++) {
        if (old_names && *c == ':')
            *c = '-';
        else if (old_names ? !isgraph((unsigned char)*c) : !isalnum((unsigned char)*c) && *c != '.')
            *c = '_';
    }
    return name;
}

/* Operators become words, or == and != would give the same name. */
const char *name_of_filter(struct pool *pool, const char *filter)
{
    static const char *const operators[][2] = {
        {"==", "eq"}, {"!=", "ne"}, {"<=", "le"},  {">=", "ge"}, {"&&", "and"},
        {"||", "or"}, {"<", "lt"},  {">", "gt"},   {"&", "has"}, {"~", "like"},
        {"!", "not"}, {"*", "any"}, {"-", "minus"}};
    text_list words = {0};

    while (filter && *filter) {
        size_t length = 0;

        while (isalnum((unsigned char)filter[length]) || filter[length] == '_')
            length++;
        if (length)
            list_add(pool, &words, pool_slice(pool, filter, length));
        for (size_t i = 0; i < COUNT_OF(operators) && !length; i++) {
            if (text_after(filter, operators[i][0])) {
                list_add(pool, &words, operators[i][1]);
                length = strlen(operators[i][0]);
            }
        }
        /* Blanks, quotes and brackets give no word. */
        filter += length ?: 1;
    }
    return words.count ? pool_printf(pool, "_%s", text_join(pool, &words, "_", SIZE_MAX)) : "";
}

const char *name_of_spec(struct pool *pool, const struct spec *spec, bool old_names)
{
    char *name = pool_slice(pool, spec->text, strnlen(spec->text, NAME_SIZE_MAX));

    if (spec->label)
        return name_normalise(pool, spec->label, false);
    if (spec->filter)
        return pool_printf(pool, "%s%s",
                           name_normalise(pool, spec->head, old_names && !spec->slashed),
                           name_of_filter(pool, spec->filter));
    if (text_ends(name, "/"))
        name[strlen(name) - 1] = '\0';
    if (strchr(name, '/'))
        *strchr(name, '/') = '.';
    return name_normalise(pool, name, old_names && !spec->slashed);
}
