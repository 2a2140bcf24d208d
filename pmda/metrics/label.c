/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "metrics/label.h"

#include "common/text.h"

/* A name from the config may hold any byte. One that is not UTF-8 is taken for Latin-1. */
static const char *json_text(struct pool *pool, const char *text)
{
    char *json = pool_alloc(pool, strlen(text) + 1, sizeof("\\u0000")), *end = json;

    for (size_t size; *text; text += size ?: 1) {
        size = text_character_size(text);
        if (!size || (unsigned char)*text < ' ' || *text == 0x7f)
            end += sprintf(end, "\\u%04x", (unsigned char)*text);
        else
            end = mempcpy(strchr("\"\\", *text) ? stpcpy(end, "\\") : end, text, size);
    }
    return json;
}

void label_add_text(pmLabelSet **labels, const char *name, const char *text)
{
    struct pool scratch = {0};

    pmdaAddLabels(labels, "{\"%s\":\"%s\"}", name, json_text(&scratch, text));
    pool_free(&scratch);
}
