/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * inih takes lines of at most 199 bytes, so a longer setting reaches it as continuation lines:
 *
 *     key = the first part of the value|
 *      |and the rest|
 *
 * The bars keep it from trimming blanks where the line was folded. Headers stay with the line
 * reader, because inih cuts them at 49 bytes and does not report an empty or repeated section.
 */
#include "config/ini.h"

#include <ini.h>
#include <stdio.h>
#include <string.h>

#include "common/text.h"

#define FOLD_START " |"
#define FOLD_END "|"

struct ini_section {
    struct line_reader *reader;
    setting_handler *handle;
    void *state;
    const char *unsent; /* what inih has not had of the current line; NULL between lines */
    char *key, *value;  /* what it has made of the line so far */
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

/* Also folds before a ';' in quotes, which inih would take for the start of a comment. */
static size_t fold_length(const char *text, size_t most)
{
    size_t length = 1;

    while (length < most && text[length] &&
           (text[length] != ';' || !strchr(BLANKS, text[length - 1])))
        length++;
    return length;
}

static void finish_line(struct ini_section *section)
{
    struct line_reader *reader = section->reader;

    if (!section->key && reader->kind == LINE_TEXT)
        problem_add(reader->problems, SEVERITY_ERROR, reader->origin,
                    "'%.60s' is not a setting; write KEY = VALUE", reader->text);
    section->handle(section->state, reader->origin, section->key,
                    section->key ? text_trim(section->value) : NULL);
    section->unsent = section->key = section->value = NULL;
    lines_advance(reader);
}

/* Every line must fit and end in a newline: from version 59 on, inih discards input otherwise. */
static char *give_line(char *buffer, int size, void *state)
{
    struct ini_section *section = state;
    struct line_reader *reader = section->reader;
    bool continues = section->key && *section->unsent;
    size_t length;

    if (!continues) {
        if (section->unsent)
            finish_line(section);
        while (reader->kind == LINE_BAD_TEXT)
            finish_line(section);
        if (reader->kind != LINE_TEXT)
            return NULL;
        section->unsent = reader->text;
    }
    length = fold_length(section->unsent, (size_t)size - sizeof(FOLD_START FOLD_END "\n"));
    snprintf(buffer, (size_t)size, "%s%.*s" FOLD_END "\n", continues ? FOLD_START : "", (int)length,
             section->unsent);
    for (size_t i = continues ? 0 : key_with_colon(section->unsent); i-- > 0;)
        if (i < length && buffer[i] == ':')
            buffer[i] = '_';
    section->unsent += length;
    return buffer;
}

static int take_value(void *state, const char *header, const char *key, const char *value)
{
    struct ini_section *section = state;
    struct pool *pool = section->reader->problems->pool;
    const char *line = section->reader->text;

    (void)header;
    if (!value || !*key)
        return 1;
    if (section->key) {
        value += strlen(FOLD_START) - strspn(FOLD_START, BLANKS);
    } else {
        /* From the line, to get back the colons that were hidden from inih. */
        section->key = pool_slice(pool, line, strlen(key));
        section->value = pool_alloc(pool, strlen(line) + 1, 1);
    }
    memcpy(strchr(section->value, '\0'), value, strlen(value) - strlen(FOLD_END));
    return 1;
}

void ini_read_section(struct line_reader *reader, setting_handler *handle, void *state)
{
    struct ini_section section = {.reader = reader, .handle = handle, .state = state};

    ini_parse_stream(give_line, &section, take_value, &section);
}

void ini_read_text(const char *text, line_handler *handle, void *state)
{
    ini_parse_string(text, handle, state);
}
