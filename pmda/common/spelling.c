/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "common/spelling.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum {
    TYPO_DISTANCE_MAX = 2,
    DISTANCE_MAX = 6
};

struct spelling spelling_start(const char *typed)
{
    /* One mistake in every three letters is still recognisable. */
    size_t most = MIN(MAX(strlen(typed) / 3, 1), DISTANCE_MAX);

    return (struct spelling){.typed = typed, .distance = most + 1};
}

static bool same(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b) ||
           (strchr("-_", a) && strchr("-_", b));
}

/* Edit distance, where swapping two neighbours is one edit. Gives up at `limit`. */
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length, size_t limit)
{
    size_t rows[3][SPELLING_MAX] = {{0}};

    for (size_t i = 0; i <= a_length; i++) {
        size_t *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        /* Entries further than this from the diagonal cannot be below the limit. */
        size_t first = i > limit ? i - limit : 1, last = MIN(b_length, i + limit);
        size_t least = row[first - 1] = MIN(i, limit);

        if (last < b_length)
            row[last + 1] = limit;
        for (size_t j = first; j <= last; j++) {
            row[j] = row[j - 1] + 1;
            if (i > 0)
                row[j] = MIN(row[j], MIN(above[j] + 1, above[j - 1] + !same(a[i - 1], b[j - 1])));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
            least = MIN(least, row[j]);
        }
        if (least >= limit)
            return limit;
    }
    return rows[a_length % 3][b_length];
}

void spelling_compare(struct spelling *spelling, const char *candidate)
{
    size_t typed = strnlen(spelling->typed, SPELLING_MAX), length = strlen(candidate), found;

    if (MAX(typed, length) >= SPELLING_MAX ||
        MAX(typed, length) - MIN(typed, length) >= spelling->distance)
        return;
    found = distance(spelling->typed, typed, candidate, length, spelling->distance);
    if (found < spelling->distance) {
        spelling->distance = found;
        memcpy(spelling->nearest, candidate, length + 1);
    }
}

void spelling_compare_all(struct spelling *spelling, const text_list *candidates)
{
    list_each (candidate, candidates)
        spelling_compare(spelling, *candidate);
}

bool spelling_is_typo(const struct spelling *spelling)
{
    return *spelling->nearest && spelling->distance <= TYPO_DISTANCE_MAX;
}

const char *spelling_advice(struct pool *pool, const struct spelling *spelling, const char *other)
{
    return *spelling->nearest ? pool_printf(pool, "did you mean '%s'?", spelling->nearest) : other;
}
