/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "tools/pcp-perfevent/comparison.h"

#include <stdio.h>

void comparison_add(struct comparison *comparison, const char *name, const char *ours,
                    const char *theirs, bool agree, bool multiplexed)
{
    printf("%-40s %16s %16s  %s%s\n", name, ours, theirs, agree ? "agree" : "DIFFER",
           multiplexed ? " (multiplexed)" : "");
    fflush(stdout);
    comparison->outcomes[agree ? AGREE : DIFFER]++;
}

void comparison_skip(struct comparison *comparison, const char *name, const char *why)
{
    printf("%-40s not compared: %s\n", name, why);
    fflush(stdout);
    comparison->outcomes[UNCOMPARED]++;
}

void comparison_read_all(const struct comparison *comparison)
{
    collector_want_all(comparison->collector);
    collector_read(comparison->collector);
}
