/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "event/modifiers.h"

#include <string.h>

enum {
    LEVELS = EXCLUDE_USER | EXCLUDE_KERNEL | EXCLUDE_HV,
    SIDES = EXCLUDE_GUEST | EXCLUDE_HOST,
    PRECISION_MAX = 3,
};

bool modifiers_valid(const char *letters)
{
    return !letters[strspn(letters, MODIFIER_LETTERS)];
}

static unsigned flag_if(const char *letters, char letter, unsigned flag)
{
    return strchr(letters, letter) ? flag : 0;
}

static void apply(struct encoding *encoding, const char *letters, bool sides_chosen)
{
    unsigned flags = encoding->flags;
    unsigned levels = flag_if(letters, 'u', EXCLUDE_USER) | flag_if(letters, 'k', EXCLUDE_KERNEL) |
                      flag_if(letters, 'h', EXCLUDE_HV);
    unsigned sides = flag_if(letters, 'G', EXCLUDE_GUEST) | flag_if(letters, 'H', EXCLUDE_HOST);

    /* As in perf, any of "ukh" excludes the levels that are not named. So it is with "GH". */
    if (levels && !(flags & LEVELS))
        flags |= LEVELS;
    if (sides && !sides_chosen)
        flags |= SIDES;
    flags &= ~(levels | sides);
    flags |= flag_if(letters, 'I', EXCLUDE_IDLE) | flag_if(letters, 'D', ENCODING_PINNED) |
             flag_if(letters, 'e', ENCODING_EXCLUSIVE);
    encoding->flags = (uint16_t)flags;
    for (const char *c = letters; *c; c++)
        if (*c == 'p' && encoding->precision < PRECISION_MAX)
            encoding->precision++;
}

void modifiers_apply(struct encoding *encoding, const char *own, const char *group)
{
    apply(encoding, own, false);
    apply(encoding, group, strpbrk(own, "GH") != NULL);
}
