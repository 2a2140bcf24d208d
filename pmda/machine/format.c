/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/format.h"

#include <string.h>

#include "common/idset.h"

bool format_whole_word(const char *name, struct format *format)
{
    static const char *const words[CONFIG_WORDS] = {"config", "config1", "config2", "config3"};

    for (unsigned word = 0; word < CONFIG_WORDS; word++) {
        if (strcmp(name, words[word]) == 0) {
            *format = (struct format){word, UINT64_MAX};
            return true;
        }
    }
    return false;
}

bool format_parse(const char *text, struct format *format)
{
    struct pool scratch = {0};
    char *ranges = pool_copy(&scratch, text), *word = strsep(&ranges, ":");
    struct idset bits;
    bool valid = ranges && format_whole_word(word, format) &&
                 idset_parse(&scratch, ranges, &bits) && bits.ranges.count &&
                 idset_highest(&bits) < 64;

    if (valid) {
        format->bits = 0;
        idset_each (bit, &bits)
            format->bits |= UINT64_C(1) << bit;
    }
    pool_free(&scratch);
    return valid;
}

uint64_t format_highest(const struct format *format)
{
    return UINT64_MAX >> (64 - __builtin_popcountll(format->bits));
}

void format_fill(const struct format *format, uint64_t value, struct encoding *encoding)
{
    /* The value's low bits go first, in rising order of position. */
    for (uint64_t left = format->bits; value; value >>= 1, left &= left - 1)
        if (value & 1)
            encoding->config[format->word] |= left & -left;
}
