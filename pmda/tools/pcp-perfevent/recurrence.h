/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells what comes at the same time each day, as a backup does, from an incident. */
#pragma once

#include "tools/pcp-perfevent/contrast.h"

/* Keeps the sums of the families of cgroups from one incident to the next. */
struct recurrence {
    struct pool *pool;
    struct table families;
};

/*
 * On how many days its culprits, or else the timeline that it was found in, move alike at that time
 * of day. It is 0 unless that is most days.
 */
int recurrence_days(struct recurrence *recurrence, const struct incident *incident,
                    const struct contrast *contrast);
bool recurrence_has_same_hour(const struct incident *a, const struct incident *b);
