/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/width.h"

#include <string.h>

#include "common/text.h"

#define ELLIPSIS "..."

wchar_t width_character(const char *text)
{
    size_t size = text_character_size(text);
    wchar_t character = 0;

    if (!size || mbrtowc(&character, text, size, &(mbstate_t){0}) != size || wcwidth(character) < 0)
        return 0;
    return character;
}

static bool is_continuation(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static size_t width_at(const char *text)
{
    wchar_t character = width_character(text);

    if (character)
        return (size_t)wcwidth(character);
    if (is_continuation(*text))
        return 0;
    /* No character of one or two bytes is wide, and any other may be. */
    return (unsigned char)*text >= 0xe0 ? 2 : 1;
}

size_t width_of(const char *text)
{
    size_t width = 0;

    for (; *text; text++)
        width += width_at(text);
    return width;
}

int width_bytes_within(const char *text, size_t width)
{
    int bytes = 0;

    for (; text[bytes] && width_at(text + bytes) <= width; bytes++)
        width -= width_at(text + bytes);
    return bytes;
}

const char *width_fit(struct pool *pool, const char *name, size_t width)
{
    size_t left = width_of(name), room;
    const char *tail = name;

    if (left <= width || width <= strlen(ELLIPSIS))
        return name;
    room = width - strlen(ELLIPSIS);
    for (; *tail && (left > room - room / 2 || !width_at(tail)); tail++)
        left -= width_at(tail);
    return pool_printf(pool, "%.*s" ELLIPSIS "%s", width_bytes_within(name, room / 2), name, tail);
}
