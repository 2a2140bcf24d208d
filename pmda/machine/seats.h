/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A PMU with a cpumask has one set of counters per package, die or chip, served by one CPU at a
 * time. A seat is such a set: it keeps the name of its first CPU when the kernel moves it.
 */
#pragma once

#include "machine/topology.h"

enum {
    NO_CPU = -1
};

struct seat {
    int home;   /* the first CPU that served it */
    int holder; /* the CPU that serves it now, or NO_CPU */
};

typedef LIST(struct seat) seat_list;

void seats_update(struct pool *pool, seat_list *seats, const struct topology *topology,
                  const struct idset *cpumask);
/* The seat whose counters cover a seen CPU, or NULL if there are no seats. */
const struct seat *seats_nearest(const seat_list *seats, const struct topology *topology, int cpu);
