/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Splits a formula into words and signs. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"

enum token_kind {
    TOKEN_END,
    TOKEN_NUMBER,
    TOKEN_WORD,
    TOKEN_LITERAL,
    TOKEN_SIGN /* any other character */
};

struct token {
    enum token_kind kind;
    const char *start;
    size_t length;
    double number;
};

/* The first token at or after `at`. */
struct token token_at(const char *at);
/* Letter case is ignored. */
bool token_is(struct token token, const char *text);
/* A word in the syntax of events: cpu@a\,b@k is cpu/a,b/k. */
char *token_name(struct pool *pool, struct token token);
/* The whole of a word such as page-faults, if the token is a part of one; else NULL. */
const char *token_hyphenated(struct pool *pool, const char *text, struct token token);
