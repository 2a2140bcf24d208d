/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/si_prefix.h"

#include <math.h>

#include "common/pool.h"

const char *si_prefix_scale(double *number, double limit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    size_t power = 0;

    for (; fabs(*number) >= limit && power + 1 < COUNT_OF(prefixes); power++)
        *number /= 1000;
    return prefixes[power];
}
