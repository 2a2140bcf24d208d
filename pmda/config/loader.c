/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * inih cuts long lines and headers short, and splits a plain line at its first ':'. So it reads
 * from next_line(), which keeps each whole line here and hands inih only what it can carry.
 */
#include "config/loader.h"

#include <errno.h>
#include <ini.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"

#define STAND_IN "line=held"

struct loader {
    struct pool *pool;
    const struct loader_client *client;
    void *state;
    struct problems *problems;
    struct origin origin;
    char *rest;
    char *held;     /* the line that inih is working on, until it calls back */
    bool settings;  /* the current section's kind */
    bool abandoned; /* the current section's header was unusable */
    size_t lines;
};

/* Byte order marks, no-break and zero-width spaces, and the end-of-file mark of DOS. */
static void blank_invisible(char *line)
{
    static const char *const invisible[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b", "\x1a"};

    for (size_t i = 0; i < COUNT_OF(invisible); i++)
        for (char *at = line; (at = strstr(at, invisible[i]));)
            memset(at, ' ', strlen(invisible[i]));
}

static void cut_comment(char *line)
{
    bool quoted = false;

    for (char *c = line; *c; c++) {
        if (*c == '"' && (quoted || strchr(c + 1, '"'))) {
            quoted = !quoted;
        } else if (!quoted && (*c == '#' || (*c == ';' && (c == line || strchr(BLANKS, c[-1]))))) {
            *c = '\0';
            return;
        }
    }
}

static char *take_line(struct loader *loader)
{
    char *line = loader->rest, *end = line + strcspn(line, "\r\n");
    size_t returns = end[0] != '\r' ? 0 : end[1] != '\r' ? 1 : 2;

    /* LF, CRLF, the CRCRLF of a file converted twice, or a CR alone. */
    loader->rest = end[returns] == '\n' ? end + returns + 1 : end + (returns > 0);
    *end = '\0';
    loader->origin.line++;
    if (*line) {
        blank_invisible(line);
        cut_comment(line);
    }
    return text_trim(line);
}

static void complain(struct loader *loader, const char *text, const char *refusal)
{
    problem_add(loader->problems, SEVERITY_ERROR, loader->origin, "'%.60s' %s", text, refusal);
}

static void note_gap(struct loader *loader)
{
    if (!loader->abandoned)
        loader->client->gap(loader->state);
}

static bool has_room(struct loader *loader)
{
    if (++loader->lines > LINES_MAX)
        problem_add(loader->problems, SEVERITY_ERROR, loader->origin,
                    "more than %d lines are in use, and the rest is ignored; shorten the file",
                    LINES_MAX);
    else if (loader->pool->bytes > PARSED_SIZE_MAX)
        problem_add(loader->problems, SEVERITY_ERROR, loader->origin,
                    "the lines so far take more than %d MiB of memory, and the rest is ignored; "
                    "shorten the file",
                    PARSED_SIZE_MAX >> 20);
    else
        return true;
    note_gap(loader);
    return false;
}

static char *next_line(char *buffer, int size, void *state)
{
    struct loader *loader = state;

    if (loader->held) {
        complain(loader, loader->held, "is not a setting; write KEY = VALUE");
        note_gap(loader);
    }
    loader->held = NULL;
    while (*loader->rest) {
        char *line = take_line(loader);

        if (!*line)
            continue;
        if (!has_room(loader))
            break;
        if (strlen(line) > LINE_SIZE_MAX) {
            problem_add(loader->problems, SEVERITY_ERROR, loader->origin,
                        "the line is longer than %d bytes; split it", LINE_SIZE_MAX);
            loader->abandoned |= *line == '[';
            note_gap(loader);
            continue;
        }
        if (loader->abandoned && *line != '[')
            continue;
        loader->held = line;
        /* From version 59 on, inih discards lines until it has seen a newline. */
        snprintf(buffer, (size_t)size, "%.*s\n", size - 2,
                 loader->settings && *line != '[' ? line : STAND_IN);
        return buffer;
    }
    return NULL;
}

static void open_section(struct loader *loader, char *line)
{
    char *header;

    if (!text_ends(line, "]")) {
        complain(loader, line, "is not a header, so its section is ignored; end the line with ']'");
        loader->abandoned = true;
        return;
    }
    line[strlen(line) - 1] = '\0';
    header = text_trim(line + 1);
    /* Generators write "[]" between sections, and what follows belongs to the one before. */
    if (*header) {
        loader->abandoned = false;
        loader->settings = loader->client->section(loader->state, loader->origin, header);
    }
}

static int deliver(void *state, const char *section, const char *key, const char *value)
{
    struct loader *loader = state;
    char *line = loader->held;

    (void)section;
    if (!value || !*key)
        return 1;
    loader->held = NULL;
    if (*line == '[') {
        open_section(loader, line);
    } else if (loader->settings) {
        /* inih's value may be cut short: take the one that follows its key in the whole line. */
        char *separator = line + strlen(key) + strspn(line + strlen(key), BLANKS);

        loader->client->setting(loader->state, loader->origin, pool_copy(loader->pool, key),
                                text_trim(separator + 1));
    } else {
        loader->client->line(loader->state, loader->origin, line);
    }
    return 1;
}

static const char *why_unreadable(struct pool *pool, int error)
{
    switch (error) {
    case ENOENT:
        return "the file does not exist; create it, or name another";
    case EFBIG:
        return pool_printf(pool, "the file is larger than %d MiB; shorten it", FILE_SIZE_MAX >> 20);
    case EISDIR:
    case ENODEV:
        return "this is not a regular file; name one";
    default:
        return pool_printf(pool, "cannot read the file (%s); make it readable by the agent's user",
                           strerror(error));
    }
}

static const char *why_not_text(const char *content, size_t size)
{
    bool marked = text_after(content, "\xff\xfe") || text_after(content, "\xfe\xff");

    if (marked || (size >= 4 && !content[0] == !content[2] && !content[1] == !content[3] &&
                   !content[0] != !content[1]))
        return "the file is UTF-16 or UTF-32 text; save it as UTF-8";
    return strlen(content) < size ? "the file holds binary data (a NUL byte); save it as plain text"
                                  : NULL;
}

int loader_read(struct pool *pool, const char *path, const struct loader_client *client,
                void *state, struct problems *problems)
{
    struct loader loader = {
        .pool = pool, .client = client, .state = state, .problems = problems, .origin = {path, 0}};
    long size = file_read(pool, path, 0, FILE_SIZE_MAX, &loader.rest);
    const char *refusal =
        size < 0 ? why_unreadable(pool, (int)-size) : why_not_text(loader.rest, (size_t)size);

    if (refusal) {
        problem_add(problems, SEVERITY_ERROR, loader.origin, "%s", refusal);
        return size < 0 ? (int)size : -EILSEQ;
    }
    ini_parse_stream(next_line, &loader, deliver, &loader);
    return 0;
}
