/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the nearest spelling of a mistyped word among known words, which it compares in turn. */
#pragma once

#include <stdbool.h>

#include "common/pool.h"

enum {
    SPELLING_MAX = 96
};

struct spelling {
    const char *typed;
    char nearest[SPELLING_MAX]; /* empty until a candidate is near enough */
    size_t distance;
};

struct spelling spelling_start(const char *typed);
void spelling_compare(struct spelling *spelling, const char *candidate);
void spelling_compare_all(struct spelling *spelling, const text_list *candidates);
/* Whether the nearest is so near that the word is surely a typo. */
bool spelling_is_typo(const struct spelling *spelling);
/* "did you mean 'NEAREST'?", or `other` if nothing was near. */
const char *spelling_advice(struct pool *pool, const struct spelling *spelling, const char *other);
