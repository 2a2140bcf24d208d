/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "config/alternatives.h"

#include <math.h>
#include <string.h>

#include "common/text.h"

static const char *apply_factor(struct pool *pool, struct weighted_term *term, const char *word)
{
    char *divisor_text = pool_copy(pool, word), *number_text = strsep(&divisor_text, "/");
    double number, divisor = 1;

    if (text_alike(word, "scale")) {
        term->scaled = true;
    } else if (divisor_text && strcmp(number_text, "caps") == 0 &&
               text_is_identifier(divisor_text) && !term->capability) {
        term->capability = word;
    } else if (text_to_real(number_text, &number) &&
               (!divisor_text || text_to_real(divisor_text, &divisor)) && number > 0 &&
               divisor > 0 && isnormal(term->factor * number / divisor)) {
        term->factor *= number / divisor;
    } else {
        return pool_printf(pool,
                           "'%.60s' is not a factor; write a positive number, a fraction "
                           "such as 64/9, scale or caps/FILE",
                           word);
    }
    return NULL;
}

/* "[FACTOR *]... EVENT [OPTION]..." */
static const char *add_term(struct pool *pool, weighted_sum *sum, struct origin origin,
                            text_list words, double sign)
{
    struct weighted_term term = {.factor = sign};
    const char *error;

    for (; words.count > 1 && strcmp(words.at[1], "*") == 0; words.at += 2, words.count -= 2)
        if ((error = apply_factor(pool, &term, words.at[0])))
            return error;
    term.entry = entry_parse(pool, origin, text_join(pool, &words, " ", SIZE_MAX), &error);
    if (!term.entry)
        return error;
    if (term.entry->specs.count > 1 || term.entry->has_scale || term.entry->perf_scale)
        return "a term is one event; write FACTOR * EVENT + FACTOR * EVENT";
    list_add(pool, sum, term);
    return NULL;
}

const char *alternatives_extend(struct pool *pool, struct alternatives *alternatives,
                                struct origin origin, const char *text)
{
    text_list words = text_split(pool, text, BLANKS);
    size_t start = 0;
    double sign = 1;

    if (!alternatives->sums.count)
        list_add(pool, &alternatives->sums, {0});
    /* The end of the line closes the last term, as one more "+" would. */
    list_add(pool, &words, "+");
    for (size_t i = 0; i < words.count; i++) {
        bool minus = strcmp(words.at[i], "-") == 0, other = strcmp(words.at[i], "||") == 0;
        weighted_sum *sum = list_last(&alternatives->sums);
        const char *error;

        if (!minus && !other && strcmp(words.at[i], "+") != 0)
            continue;
        /* A repeated key may begin with its operator. */
        if ((i > 0 || !sum->count) &&
            (error =
                 add_term(pool, sum, origin, (text_list){words.at + start, i - start, 0}, sign))) {
            alternatives->broken = true;
            return error;
        }
        if (other)
            list_add(pool, &alternatives->sums, {0});
        sign = minus ? -1 : 1;
        start = i + 1;
    }
    return NULL;
}
