/* SPDX-License-Identifier: GPL-2.0-or-later */
#include "machine/seats.h"

/* Of equally near seats a held one is preferred, so that a vacant one is never taken on a guess. */
static struct seat *nearest(const seat_list *seats, const struct topology *topology, int cpu)
{
    struct seat *best = NULL;
    int best_score = -1;

    list_each (seat, seats) {
        int score = 2 * topology_closeness(topology, cpu, seat->home) + (seat->holder != NO_CPU);

        if (seat->holder == cpu)
            return seat;
        if (score > best_score) {
            best = seat;
            best_score = score;
        }
    }
    return best;
}

void seats_update(struct pool *pool, seat_list *seats, const struct topology *topology,
                  const struct idset *cpumask)
{
    bool first_look = !seats->count;

    list_each (seat, seats)
        if (!idset_has(cpumask, (uint64_t)seat->holder) ||
            !idset_has(&topology->online, (uint64_t)seat->holder))
            seat->holder = NO_CPU;
    idset_each (id, cpumask) {
        int cpu = (int)id;
        struct seat *seat;

        if (!idset_has(&topology->online, id))
            continue;
        seat = first_look ? NULL : nearest(seats, topology, cpu);
        if (seat && (seat->holder == NO_CPU || seat->holder == cpu))
            seat->holder = cpu;
        else if (!seat || seat->home != cpu)
            list_add(pool, seats, {cpu, cpu});
    }
}

const struct seat *seats_nearest(const seat_list *seats, const struct topology *topology, int cpu)
{
    return nearest(seats, topology, cpu);
}
