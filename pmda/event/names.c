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

const char *name_of_spec(struct pool *pool, const struct spec *spec, bool old_names)
{
    char *name = pool_slice(pool, spec->text, strnlen(spec->text, NAME_SIZE_MAX));

    if (spec->label)
        return name_normalise(pool, spec->label, false);
    if (text_ends(name, "/"))
        name[strlen(name) - 1] = '\0';
    if (strchr(name, '/'))
        *strchr(name, '/') = '.';
    return name_normalise(pool, name, old_names && !spec->slashed);
}
