/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/lacks.h"

#include <stdio.h>
#include <string.h>

enum {
    NAMES_SHOWN = 4
};

text_list lacks_lines(struct pool *pool, const char *lacks, const text_list *dead)
{
    text_list lines = {0};

    for (char *rest = pool_copy(pool, lacks); rest && *rest;)
        list_add(pool, &lines, strsep(&rest, "\n"));
    if (dead->count)
        list_add(pool, &lines,
                 pool_printf(pool, "%zu without values, as an event opens but does not advance: %s",
                             dead->count, text_join(pool, dead, ", ", NAMES_SHOWN)));
    return lines;
}

void lacks_print(const text_list *lines)
{
    list_each (line, lines)
        printf("%-13s%s\n", line == lines->at ? "Machine:" : "", *line);
}
