/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/lines.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "common/file.h"
#include "common/text.h"
#include "config/expr.h"

/* Byte order marks, no-break and zero-width spaces, and the end-of-file mark of DOS. */
static void blank_invisible(char *line)
{
    static const char *const invisible[] = {"\xef\xbb\xbf", "\xc2\xa0", "\xe2\x80\x8b", "\x1a"};

    for (size_t i = 0; i < COUNT_OF(invisible); i++)
        for (char *at = line; (at = strstr(at, invisible[i]));)
            memset(at, ' ', strlen(invisible[i]));
}

/* Where the line's formula begins, or NULL. Of a formula's settings only the threshold is one. */
static const char *formula_of(const struct line_reader *reader, const char *line)
{
    const char *key = reader->formula_prefix ? text_after(line, reader->formula_prefix) : NULL;
    size_t length = key ? strcspn(key, "=#") : 0;
    const char *dot = key ? memchr(key, '.', length) : NULL;

    if (!key || key[length] != '=' || (dot && !text_after(dot, ".threshold")))
        return NULL;
    return key + length + 1;
}

static void cut_comment(char *line, const char *formula)
{
    bool quoted = false;

    for (char *c = line; *c; c++) {
        if (*c == '#' && formula && isalpha((unsigned char)c[1]) && expr_awaits_operand(formula, c))
            continue;
        if (*c == '"' && (quoted || strchr(c + 1, '"'))) {
            quoted = !quoted;
        } else if (!quoted && (*c == '#' || (*c == ';' && (c == line || strchr(BLANKS, c[-1]))))) {
            *c = '\0';
            return;
        }
    }
}

/* LF, CRLF, the CRCRLF of a file converted twice, or a CR alone. 0 at the end of the file. */
static size_t line_break_size(const char *end)
{
    if (text_after(end, "\r\r\n"))
        return 3;
    if (text_after(end, "\r\n"))
        return 2;
    return *end ? 1 : 0;
}

static char *take_line(struct line_reader *reader)
{
    char *line = reader->unread, *end = line + strcspn(line, "\r\n");

    reader->unread = end + line_break_size(end);
    *end = '\0';
    reader->origin.line++;
    if (*line) {
        blank_invisible(line);
        cut_comment(line, formula_of(reader, line + strspn(line, BLANKS)));
    }
    return text_trim(line);
}

static bool check_file_limits(struct line_reader *reader)
{
    if (++reader->lines_used > LINES_MAX)
        problem_add(reader->problems, SEVERITY_ERROR, reader->origin,
                    "more than %d lines are in use, and the rest is ignored; shorten the file",
                    LINES_MAX);
    else if (reader->problems->pool->bytes > PARSED_SIZE_MAX)
        problem_add(reader->problems, SEVERITY_ERROR, reader->origin,
                    "the lines so far take more than %d MiB of memory, and the rest is ignored; "
                    "shorten the file",
                    PARSED_SIZE_MAX >> 20);
    else
        return true;
    reader->unread = strchr(reader->unread, '\0');
    return false;
}

static enum line_kind classify(struct line_reader *reader, char *line)
{
    if (!check_file_limits(reader))
        return LINE_BAD_TEXT;
    if (strlen(line) > LINE_SIZE_MAX) {
        problem_add(reader->problems, SEVERITY_ERROR, reader->origin,
                    "the line is longer than %d bytes; split it", LINE_SIZE_MAX);
        return *line == '[' ? LINE_BAD_HEADER : LINE_BAD_TEXT;
    }
    if (*line != '[') {
        reader->text = line;
        return LINE_TEXT;
    }
    if (!text_ends(line, "]")) {
        problem_add(reader->problems, SEVERITY_ERROR, reader->origin,
                    "'%.60s' is not a header, so its section is ignored; end the line with ']'",
                    line);
        return LINE_BAD_HEADER;
    }
    line[strlen(line) - 1] = '\0';
    reader->text = text_trim(line + 1);
    return LINE_HEADER;
}

void lines_advance(struct line_reader *reader)
{
    while (*reader->unread) {
        char *line = take_line(reader);

        if (!*line)
            continue;
        reader->text = NULL;
        reader->kind = classify(reader, line);
        /* Generators write "[]" between sections, and what follows belongs to the one before. */
        if (!reader->text || *reader->text)
            return;
    }
    reader->kind = LINE_END;
}

void lines_skip_section(struct line_reader *reader)
{
    do
        lines_advance(reader);
    while (lines_in_section(reader));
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

/* Of four bytes, as two ASCII characters have in UTF-16. */
static bool has_alternate_nuls(const char *bytes)
{
    if (bytes[0])
        return !bytes[1] && bytes[2] && !bytes[3];
    return bytes[1] && !bytes[2] && bytes[3];
}

static const char *why_not_text(const char *content, size_t size)
{
    bool marked = text_after(content, "\xff\xfe") || text_after(content, "\xfe\xff");

    if (marked || (size >= 4 && has_alternate_nuls(content)))
        return "the file is UTF-16 or UTF-32 text; save it as UTF-8";
    return strlen(content) < size ? "the file holds binary data (a NUL byte); save it as plain text"
                                  : NULL;
}

int lines_open(struct line_reader *reader, const char *path, struct problems *problems)
{
    char *content;
    long size = file_read(problems->pool, path, 0, FILE_SIZE_MAX, &content);
    const char *error =
        size < 0 ? why_unreadable(problems->pool, (int)-size) : why_not_text(content, (size_t)size);

    *reader = (struct line_reader){.problems = problems, .origin = {path, 0}, .kind = LINE_END};
    if (error) {
        problem_add(problems, SEVERITY_ERROR, reader->origin, "%s", error);
        return size < 0 ? (int)size : -EILSEQ;
    }
    reader->unread = content;
    lines_advance(reader);
    return 0;
}
