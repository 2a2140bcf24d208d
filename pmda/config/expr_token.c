/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/expr_token.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

#define ESCAPED "-,="

static bool is_word_character(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_.:@?", c));
}

static bool is_escape(const char *at)
{
    return at[0] == '\\' && at[1] && strchr(ESCAPED, at[1]);
}

/* perf needs the backslashes between two @ as well, but there they can only be meant. */
static size_t word_length(const char *start)
{
    const char *at = start;

    for (bool in_terms = false;; at++) {
        if (is_escape(at))
            at++;
        else if (*at == '@')
            in_terms = !in_terms;
        else if (!is_word_character(*at) && !(in_terms && *at && strchr(ESCAPED, *at)))
            return (size_t)(at - start);
    }
}

struct token token_at(const char *at)
{
    struct token token = {.start = at + strspn(at, BLANKS)};
    char *end;

    at = token.start;
    if (!*at)
        return token;
    if (*at == '#') {
        token.kind = TOKEN_LITERAL;
        token.length = 1 + word_length(at + 1);
        return token;
    }
    token.length = word_length(at);
    token.kind = TOKEN_WORD;
    if (!token.length) {
        token.kind = TOKEN_SIGN;
        token.length = 1;
    }
    if (!isdigit((unsigned char)*at) && *at != '.')
        return token;
    /* The longer reading wins: 1e-3 is a number, and 64b_reads a name. */
    token.number = strtod(at, &end);
    if ((size_t)(end - at) >= token.length) {
        token.kind = TOKEN_NUMBER;
        token.length = (size_t)(end - at);
    }
    return token;
}

bool token_is(struct token token, const char *text)
{
    return token.length == strlen(text) && text_after(token.start, text);
}

char *token_name(struct pool *pool, struct token token)
{
    char *name = pool_alloc(pool, token.length + 1, 1), *end = name;

    for (const char *at = token.start; at < token.start + token.length; at++)
        if (*at != '\\')
            *end++ = (char)(*at == '@' ? '/' : *at);
    return name;
}

const char *token_hyphenated(struct pool *pool, const char *text, struct token token)
{
    enum {
        REACH = 64
    };
    const char *start = token.start, *end = start + token.length;

    while (start > text && token.start - start < REACH &&
           (is_word_character(start[-1]) || start[-1] == '-'))
        start--;
    start += strspn(start, "-");
    while (end - token.start < REACH && (is_word_character(*end) || *end == '-'))
        end++;
    if ((size_t)(end - start) == token.length)
        return NULL;
    return pool_slice(pool, start, (size_t)(end - start));
}
