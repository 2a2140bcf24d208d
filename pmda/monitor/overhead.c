/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "monitor/overhead.h"

#include <math.h>
#include <sys/param.h>

#include "common/clock.h"

/* A burst may spend the allowance of this much time at once. */
#define BURST_NS (5 * SECOND)
#define UPDATE_NS SECOND
#define LONGEST_DETACHED_NS (60 * SECOND)
/* Shedding aims at this share of the allowance, and a column comes back only if it fits in it. */
#define HEADROOM 0.8

bool overhead_sheds(const struct overhead *overhead, size_t column)
{
    for (size_t i = 0; i < overhead->shed_count; i++)
        if (overhead->shed[i].column == column)
            return true;
    return false;
}

static double column_spent(const struct overhead *overhead, const struct overhead_sample *sample,
                           size_t column)
{
    return (double)(sample->column_ns[column] - overhead->last.column_ns[column]);
}

/* Returns the time that the column had taken since the last update. */
static double shed_dearest(struct overhead *overhead, const struct overhead_sample *sample)
{
    size_t dearest = SIZE_MAX;
    double most_ns = -1;

    for (size_t column = 0; column < overhead->columns; column++) {
        if (!overhead_sheds(overhead, column) && column_spent(overhead, sample, column) > most_ns) {
            most_ns = column_spent(overhead, sample, column);
            dearest = column;
        }
    }
    overhead->shed[overhead->shed_count++] = (struct shed_column){
        dearest, most_ns / (double)MAX(sample->slices - overhead->last.slices, 1)};
    return most_ns;
}

/* The load cannot be seen while the program is detached, so it tries again ever more seldom. */
static void detach(struct overhead *overhead, uint64_t now)
{
    overhead->detached_ns = MIN(MAX(2 * overhead->detached_ns, BURST_NS), LONGEST_DETACHED_NS);
    overhead->attach_at = now + overhead->detached_ns;
}

static void take_back(struct overhead *overhead, double room_ns, uint64_t slices)
{
    while (overhead->shed_count) {
        room_ns -= overhead->shed[overhead->shed_count - 1].ns_per_slice * (double)slices;
        if (room_ns < 0)
            return;
        overhead->shed_count--;
        overhead->detached_ns = 0;
    }
}

void overhead_update(struct overhead *overhead, const struct overhead_sample *sample)
{
    double allowed_ns = overhead->allowed_cpus * (double)(sample->at - overhead->last.at);
    double spent_ns = (double)(sample->spent_ns - overhead->last.spent_ns);
    double most_debt_ns = overhead->allowed_cpus * (double)BURST_NS;
    double excess_ns = spent_ns - HEADROOM * allowed_ns;

    overhead->debt_ns = fmax(overhead->debt_ns + spent_ns - allowed_ns, 0);
    if (overhead->attach_at) {
        if (sample->at >= overhead->attach_at)
            overhead->attach_at = 0;
    } else if (overhead->debt_ns > most_debt_ns && spent_ns > allowed_ns) {
        if (overhead->shed_count == overhead->columns)
            detach(overhead, sample->at);
        while (excess_ns > 0 && overhead->shed_count < overhead->columns)
            excess_ns -= shed_dearest(overhead, sample);
    } else if (overhead->debt_ns < most_debt_ns / 2) {
        take_back(overhead, -excess_ns, sample->slices - overhead->last.slices);
    }
    overhead->last = *sample;
}

uint64_t overhead_due(const struct overhead *overhead)
{
    if (overhead->attach_at)
        return overhead->attach_at;
    return overhead->shed_count ? overhead->last.at + UPDATE_NS : NEVER;
}

uint64_t overhead_due_at_spent(const struct overhead *overhead)
{
    return overhead->last.spent_ns + (uint64_t)(overhead->allowed_cpus * (double)UPDATE_NS) + 1;
}
