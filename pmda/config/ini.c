/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * inih takes at most 199 bytes of a line, and ends a value at a ';' even in quotes. So it finds the
 * key, and the value is the rest of the reader's line. Headers stay with the reader too: inih cuts
 * them at 49 bytes, and does not report a repeated one, such as a second [variant intel].
 */
#include "config/ini.h"

#include <ini.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "common/text.h"

struct ini_section {
    struct line_reader *reader;
    setting_handler *handle;
    void *state;
    size_t given;      /* how much of the current line inih has had; 0 before the first */
    size_t key_length; /* 0 if it found no key there */
};

/*
 * inih ends a key at ':' as well as at '=', and "cpus: 0-3" is valid. In "hwcounters.cs:u = cs:u"
 * the colon is part of the key. Returns the length of such a key, or 0.
 */
static size_t key_with_colon(const char *line)
{
    size_t length = strcspn(line, "=/" BLANKS), blanks = strspn(line + length, BLANKS);
    const char *first = memchr(line, ':', length), *last = memrchr(line, ':', length);

    if (!first || first == line || line[length + blanks] != '=')
        return 0;
    /* Without a blank, it could also be "key:EVENT:term=1". */
    return blanks || (first == last && memchr(line, '.', (size_t)(first - line))) ? length : 0;
}

static void finish_line(struct ini_section *section)
{
    struct line_reader *reader = section->reader;
    char *line = reader->text, *key = NULL, *value = NULL;

    if (section->key_length) {
        key = pool_slice(reader->problems->pool, line, section->key_length);
        value = text_trim(strpbrk(line + section->key_length, "=:") + 1);
    } else if (reader->kind == LINE_TEXT && strpbrk(line + section->given, "=:")) {
        problem_add(
            reader->problems, SEVERITY_ERROR, reader->origin,
            "'%.60s' has no key in its first %zu bytes; write KEY = VALUE, with a shorter key",
            line, section->given);
    } else if (reader->kind == LINE_TEXT) {
        problem_add(reader->problems, SEVERITY_ERROR, reader->origin,
                    "'%.60s' is not a setting; write KEY = VALUE", line);
    }
    section->handle(section->state, reader->origin, key, value);
    section->key_length = 0;
    lines_advance(reader);
}

/* Every line must fit and end in a newline: from version 59 on, inih discards input otherwise. */
static char *give_line(char *buffer, int size, void *state)
{
    struct ini_section *section = state;
    struct line_reader *reader = section->reader;

    if (section->given)
        finish_line(section);
    while (reader->kind == LINE_BAD_TEXT)
        finish_line(section);
    if (reader->kind != LINE_TEXT)
        return NULL;
    section->given = strnlen(reader->text, (size_t)size - sizeof("\n"));
    snprintf(buffer, (size_t)size, "%.*s\n", (int)section->given, reader->text);
    for (size_t i = MIN(key_with_colon(reader->text), section->given); i-- > 0;)
        if (buffer[i] == ':')
            buffer[i] = '_';
    return buffer;
}

static int take_key(void *state, const char *header, const char *key, const char *value)
{
    (void)header;
    if (value)
        ((struct ini_section *)state)->key_length = strlen(key);
    return 1;
}

void ini_read_section(struct line_reader *reader, setting_handler *handle, void *state)
{
    struct ini_section section = {.reader = reader, .handle = handle, .state = state};

    ini_parse_stream(give_line, &section, take_key, &section);
}

void ini_read_text(const char *text, line_handler *handle, void *state)
{
    ini_parse_string(text, handle, state);
}
