/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

char *text_trim(char *text)
{
    size_t length;

    text += strspn(text, BLANKS);
    length = strlen(text);
    while (length && strchr(BLANKS, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

const char *text_closing_quote(const char *text)
{
    return *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
}

char *text_unquote(char *text)
{
    const char *closing = text_closing_quote(text);

    if (!closing || closing[1])
        return text;
    text[closing - text] = '\0';
    return text_trim(text + 1);
}

const char *text_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);

    return strncasecmp(text, prefix, length) == 0 ? text + length : NULL;
}

const char *text_after_space(const char *text)
{
    const char *space = strchr(text, ' ');

    return space ? space + 1 : NULL;
}

char *text_line_after(char *text, const char *beginning)
{
    for (char *line; (line = strsep(&text, "\n"));)
        if (text_after(line, beginning))
            return line + strlen(beginning);
    return NULL;
}

bool text_ends(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);

    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

static char fold(char c)
{
    return (char)(c == '-' ? '_' : tolower((unsigned char)c));
}

bool text_alike(const char *a, const char *b)
{
    while (*a && fold(*a) == fold(*b))
        a++, b++;
    return !*a && !*b;
}

bool text_any_alike(const text_list *a, const text_list *b)
{
    list_each (left, a)
        list_each (right, b)
            if (text_alike(*left, *right))
                return true;
    return false;
}

char *text_fold(struct pool *pool, const char *text)
{
    char *folded = pool_copy(pool, text);

    for (char *c = folded; *c; c++)
        *c = fold(*c);
    return folded;
}

char *text_lower(char *text)
{
    for (char *c = text; c && *c; c++)
        *c = (char)tolower((unsigned char)*c);
    return text;
}

bool text_is_identifier(const char *text)
{
    if (!isalpha((unsigned char)*text))
        return false;
    while (isalnum((unsigned char)*text) || *text == '_')
        text++;
    return !*text;
}

text_list text_split(struct pool *pool, const char *text, const char *separators)
{
    char *out = pool_alloc(pool, strlen(text) + 1, 1);
    text_list words = {0};

    while (*(text += strspn(text, separators))) {
        char *word = out;

        while (*text && !strchr(separators, *text)) {
            const char *closing = text_closing_quote(text);

            if (closing) {
                out = mempcpy(out, text + 1, (size_t)(closing - text - 1));
                text = closing + 1;
            } else {
                *out++ = *text++;
            }
        }
        if (out > word) {
            list_add(pool, &words, word);
            out++;
        }
    }
    return words;
}

char *text_join(struct pool *pool, const text_list *items, const char *separator, size_t most)
{
    size_t shown = items->count < most ? items->count : most;
    size_t size = sizeof("...");
    char *joined, *end;

    for (size_t i = 0; i < shown; i++)
        size += strlen(items->at[i]) + strlen(separator);
    end = joined = pool_alloc(pool, size, 1);
    for (size_t i = 0; i < shown; i++)
        end = stpcpy(stpcpy(end, items->at[i]), i + 1 < items->count ? separator : "");
    if (shown < items->count)
        stpcpy(end, "...");
    return joined;
}

char *text_count(struct pool *pool, uint64_t count, const char *noun)
{
    return pool_printf(pool, "%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *text_scan_number(const char *text, uint64_t *number)
{
    const char *hex = text_after(text, "0x");
    char *end;

    if (hex ? !isxdigit((unsigned char)*hex) : !isdigit((unsigned char)*text))
        return NULL;
    errno = 0;
    *number = strtoull(text, &end, hex ? 16 : 10);
    return errno ? NULL : end;
}

bool text_to_number(const char *text, uint64_t *number)
{
    const char *end = text_scan_number(text, number);

    return end && !*end;
}

bool text_to_real(const char *text, double *number)
{
    char *end;

    *number = strtod(text, &end);
    return end != text && !*end && isfinite(*number);
}

static size_t decode(const char *text, uint32_t *code)
{
    const unsigned char *byte = (const unsigned char *)text;
    size_t size = byte[0] < 0xe0 ? 2 : byte[0] < 0xf0 ? 3 : 4;
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};

    *code = byte[0];
    if (byte[0] < 0x80)
        return 1;
    if (byte[0] < 0xc0 || byte[0] > 0xf4)
        return 0;
    *code &= 0x7fU >> size;
    for (size_t i = 1; i < size; i++) {
        if ((byte[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (byte[i] & 0x3f);
    }
    return *code >= least[size] && *code <= 0x10ffff && (*code & ~0x7ffU) != 0xd800 ? size : 0;
}

size_t text_character_size(const char *text)
{
    return decode(text, &(uint32_t){0});
}

/* Besides ASCII's and Latin-1's, those that break a line or turn the direction of the text. */
static bool is_control(uint32_t code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

char *text_sanitize(char *text)
{
    for (char *c = text; *c;) {
        uint32_t code;
        size_t size = decode(c, &code);

        if (!size || is_control(code))
            *c++ = '?';
        else
            c += size;
    }
    return text;
}
